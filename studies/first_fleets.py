"""Seeded random fleets, from physics alone. Each function returns (readings, truth)."""

import numpy as np
import pandas as pd

END = pd.Timestamp("2025-12-20")
AMBIENT, HUMIDITY = "ambient_temperature (°C)", "humidity (%)"
LOAD, WINDING = "load (MW)", "winding_temperature (°C)"
PLAIN = 2.5


def _log_uniform(rng, low, high):
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def _faults(rng, t):
    """Multipliers (time, phase) for a group of three, and the shape of each phase's fault."""
    factor, words = np.ones((len(t), 3)), ["none"] * 3
    if rng.random() > 0.23:  # at 1.3 phases a group, a tenth of the units
        return factor, words
    count = rng.choice([1, 2, 3], p=[0.8, 0.1, 0.1])
    shape = rng.choice(["from the start", "step", "ramp"], p=[0.25, 0.35, 0.4])
    if len(t) == 1 or shape == "from the start":
        shape, progress = "from the start", np.ones(len(t))
    else:
        onset = t[0] + rng.uniform(0.1, 0.95) * (t[-1] - t[0])
        progress = t > onset if shape == "step" else np.clip((t - onset) / (t[-1] - onset), 0, 1)
    common, runaway = _log_uniform(rng, 1.3, 15), rng.random() < 0.5  # damage can feed itself
    for p in rng.choice(3, count, replace=False):
        size = max(1.3, common * rng.lognormal(0, 0.2))  # one cause, unequal damage
        factor[:, p] = size**progress if runaway else 1 + (size - 1) * progress
        words[p] = f"{shape}, x{size:.1f}, {count} of 3"
    return factor, words


def _visits(rng, interval):
    """Days relative to END, and times, of a round that slips by weeks and is sometimes missed."""
    gaps = interval * rng.choice([1, 2], rng.integers(1, 16), p=[0.93, 0.07])
    day = np.cumsum(gaps) + rng.normal(0, 0.08 * interval, len(gaps))
    day = np.round(day - day[-1] - rng.uniform(1, interval)) + rng.uniform(0.35, 0.65, len(gaps))
    return day, (END + pd.to_timedelta(day, "D")).round("min")


def _season(time):
    return -np.cos(2 * np.pi * (time.day_of_year.to_numpy() - 20) / 365)


def _table(kind, site, bay, time, columns):
    """Rows for a group of three; each column is by time, or by time and phase."""
    n = len(time)
    rows = {"asset": np.tile([f"{bay}-{p}" for p in "ABC"], n), "time": time.repeat(3)}
    rows |= {"kind": kind, "site": site, "bay": bay, "phase": np.tile(list("ABC"), n)}
    rows |= {name: v.repeat(3) if v.ndim == 1 else v.ravel() for name, v in columns.items()}
    return pd.DataFrame(rows)


def _visit_truth(bay, sound, true, words, usable, clear, dangerous):
    peers = [true[-1, p] for p in range(3) if words[p] == "none"]
    for p in range(3):
        history = (usable & (true[:, p] == sound[:, p]))[:-1].any()
        stands_out = bool(peers) and true[-1, p] >= PLAIN * max(peers)
        large = true[-1, p] >= PLAIN * sound[-1, p] and clear[p]
        plain = large and (history or stands_out or dangerous[p])
        state = "sound" if words[p] == "none" else "plain" if plain else "mild"
        yield f"{bay}-{'ABC'[p]}", state, bool(usable[-1]), len(usable), words[p]


def _finish(rng, tables, truth, optional):
    readings = pd.concat(tables, ignore_index=True)
    readings = readings.drop(columns=[name for name in optional if rng.random() < 0.2])
    truth = pd.DataFrame(truth, columns=["asset", "state", "usable", "visits", "fault"])
    return readings.sort_values(["asset", "time"], ignore_index=True), truth


def arresters(seed):
    """Gapless metal-oxide arresters in bays of three, read by a crew."""
    rng = np.random.default_rng([seed, 1])
    climate, swing, rainy = rng.uniform(9, 27), rng.uniform(4, 13), rng.uniform(0.02, 0.08)
    # A clamp errs in gain and, which matters more beside a large capacitive current, in angle.
    gain_noise, angle_noise = rng.uniform(0.01, 0.04), rng.uniform(0.08, 0.35)
    interval, tables, truth = rng.choice([182, 365]), [], []
    # Per make: block capacitance, loss at 20 °C, doubling in 25-60 K, power law below the knee.
    makes = rng.uniform([350, 0.05, 0.012, 2], [1200, 0.17, 0.028, 5], (rng.integers(3, 7), 4))
    bays, b, s = rng.integers(100, 151), 0, 0
    while b < bays:
        s += 1
        day, time = _visits(rng, interval)  # a station is read in one day, in one weather
        air = climate + swing * _season(time) + rng.normal(2, 3.5, len(day))
        rain = rng.random(len(day)) < rainy
        damp = np.clip(rng.normal(58, 14, len(day)), 15, 88)
        damp = np.where(rain, rng.uniform(88, 100, len(day)), damp)
        volts, dirt = rng.normal(1, 0.015, len(day)), rng.lognormal(0, 0.6)  # bus regulation
        for _ in range(min(rng.integers(2, 8), bays - b)):
            b += 1
            k = slice(rng.integers(len(day)) if rng.random() < 0.2 else 0, None)  # newer bays
            t, u, n, bay = day[k], volts[k, None], len(day[k]), f"S{s:02}-B{b:03}"
            size, loss, per_kelvin, power = makes[rng.integers(len(makes))]
            size *= rng.lognormal(0, 0.15)  # energy class and rating
            capacitive = size * rng.lognormal(0, 0.03, 3) * u
            block = air[k, None] + rng.uniform(0, 7, (n, 1)) + rng.normal(0, 1, (n, 3))  # sun
            sound = size * loss * rng.lognormal(0, 0.12) * rng.lognormal(0, 0.1, 3)  # batch, unit
            sound = sound * u**power * np.exp(per_kelvin * (block - 20))
            sound *= np.exp(rng.normal(0, 0.008) * (t - t[0])[:, None] / 365)  # stable blocks
            factor, words = _faults(rng, t)
            true = sound * factor
            # The housing conducts a little when damp, and can outdo the blocks when wet.
            film = np.where(rain[k], rng.lognormal(5, 0.8, n), 8 * np.exp((damp[k] - 85) / 8))
            surface = dirt * film[:, None] * rng.lognormal(0, 0.35, (n, 3))
            # Stray capacitance turns the outer phases oppositely, by an angle set by spacing.
            angle = rng.uniform(0.3, 4.7) * np.array([1, 0, -1]) + rng.normal(0, 0.2, 3)
            angle = angle + rng.normal(0, angle_noise, (n, 1)) + rng.normal(0, angle_noise, (n, 3))
            current = (true + surface + 1j * capacitive) * np.exp(-1j * np.radians(angle))
            current *= rng.lognormal(0, gain_noise, (n, 3))
            columns = {
                "resistive_current (uA)": (current.real + rng.normal(0, 1.5, (n, 3))).round(1),
                "total_current (uA)": np.abs(current).round(),
                AMBIENT: (air[k] + rng.normal(0, 1, n)).round(1),
                HUMIDITY: np.clip(damp[k] + rng.normal(0, 3, n), 5, 100).round(),
            }
            tables.append(_table("arrester", f"S{s:02}", bay, time[k], columns))
            clear = true[-1] - sound[-1] > capacitive[-1] * np.sin(np.radians(5))
            dangerous = true[-1] > 500  # where utilities replace the unit
            truth += _visit_truth(bay, sound, true, words, ~rain[k], clear, dangerous)
    return _finish(rng, tables, truth, [AMBIENT, HUMIDITY])


def stators(seed):
    """On-line partial discharge of generators, with a coupler on each phase."""
    rng = np.random.default_rng([seed, 2])
    typical, spread = _log_uniform(rng, 35, 130), rng.uniform(0.6, 1)  # voltage class, cooling
    scatter, floor = rng.uniform(0.08, 0.22), rng.uniform(2, 10)  # discharge is stochastic
    interval, flexible = rng.choice([91, 182, 365], p=[0.2, 0.55, 0.25]), rng.uniform(0.04, 0.2)
    tables, truth, s = [], [], 0
    for m in range(rng.integers(60, 101)):
        if m == 0 or rng.random() < 0.35:  # the machines of a plant share a design
            s, rating, design = s + 1, _log_uniform(rng, 20, 500), rng.normal(0, 0.7 * spread)
        day, time = _visits(rng, interval)
        n, bay = len(day), f"P{s:02}-G{m + 1:03}"
        load = np.clip(rng.normal(rng.uniform(0.7, 0.95), flexible, n), 0.35, 1)
        load = np.where(rng.random(n) < 0.05, rng.uniform(0.02, 0.2, n), load)  # spinning reserve
        hot = 38 + rng.uniform(45, 70) * load**2 + 5 * _season(time) + rng.normal(0, 3, n)  # I²R
        # Phases differ by their own voids and by the path from those to the coupler.
        sound = typical * rng.lognormal(design, 0.7 * spread) * rng.lognormal(0, 0.3, 3)
        years = (day - day[0])[:, None] / 365
        sound = sound * np.exp(rng.normal(0.015, 0.02) * years)  # slow normal ageing
        if rng.random() < 0.2:  # a new winding quietens as it cures and beds in
            sound *= 1 + rng.uniform(0.3, 1.5) * np.exp(-years / rng.uniform(0.4, 1.2))
        # Heat mostly closes voids; bar forces go as current squared; humid air calms surfaces.
        warming = rng.normal(-0.005, 0.005) + rng.normal(0, 0.0015, 3)
        force = load[:, None] ** 2
        sound *= np.exp(warming * (hot[:, None] - 80) + rng.uniform(0, 0.4) * (force - 0.7))
        sound *= rng.lognormal(0, 0.08, (n, 1))  # terminal voltage, humidity and gas pressure
        factor, words = _faults(rng, day)
        loose = rng.random() < 0.4  # loose bars discharge only when current shakes them
        true = sound * (1 + (factor - 1) * (np.minimum(force / 0.6, 1) if loose else 1))
        qm = true * rng.lognormal(0, scatter, (n, 3))
        qm = np.hypot(qm, floor * rng.lognormal(0, 0.3) * rng.lognormal(0, 0.2, (n, 3)))
        columns = {"qm (mV)": qm.round(), LOAD: (rating * load).round(1), WINDING: hot.round()}
        tables.append(_table("stator", f"P{s:02}", bay, time, columns))
        # Qm in mV depends on the machine and coupler, so no level is dangerous in itself.
        truth += _visit_truth(bay, sound, true, words, load > 0.3, [True] * 3, [False] * 3)
    return _finish(rng, tables, truth, [LOAD, WINDING])


def _weather(rng, day, damp, rain_gap, fog_gap):
    """Humidity, surface wetness and soluble deposit (1 is usual) at one site."""
    n, dt = len(day), day[1] - day[0]
    knots = np.arange(np.floor(day[0]), day[-1] + 3, 1.5)  # air masses last a day or two
    humidity = damp + np.interp(day, knots, rng.normal(0, 8, len(knots)))
    humidity += rng.uniform(10, 18) * np.cos(2 * np.pi * (day - 0.2))  # highest before dawn
    rain, span = np.zeros(n), day[-1] - day[0]
    for start in rng.uniform(day[0], day[-1], rng.poisson(span / rain_gap)):
        rain[(day > start) & (day < start + rng.uniform(0.05, 0.5))] = rng.lognormal(0.3, 0.9)
    humidity[rain > 0] = rng.uniform(92, 99)
    for night in np.floor(rng.uniform(day[0], day[-1], rng.poisson(span / fog_gap))):
        humidity[np.abs(day - night - 0.22) < rng.uniform(0.08, 0.22)] = 100
    humidity = np.clip(humidity, 12, 100)
    # Salt takes up water above about 75 %; a film forms in an hour and dries in two.
    target = np.where(rain > 0, 0.85, np.clip((humidity - 72) / 28, 0, 1) ** 2)
    wet, deposit, w, d = np.empty(n), np.empty(n), 0, rng.uniform(0.6, 1.3)
    settling = rng.uniform(0.005, 0.025)  # deposit builds over months; some 30 mm washes it
    for i in range(n):
        w += (target[i] - w) * (1 - np.exp(-24 * dt / (0.8 if target[i] > w else 1.6)))
        d = 0.4 + (d + settling * dt - 0.4) * np.exp(-24 * dt * rain[i] / 30)  # ribs keep some
        wet[i], deposit[i] = w, d
    return humidity, wet, deposit


def _arcing(film, onset):
    """The share of intervals with dry-band arcs, which need current enough to dry a band."""
    return 0.7 * film**3 / (film**3 + onset**3)


def monitors(seed):
    """Leakage monitors on outdoor insulator strings, logging the peak of each interval."""
    rng = np.random.default_rng([seed, 3])
    step, days = rng.choice([10, 15, 20, 30, 60]), rng.integers(30, 121)
    day = np.arange(-days, 0, step / 1440) - rng.integers(0, 300)
    time, n = (END + pd.to_timedelta(day, "D")).round("min"), len(day)
    towers, groups, sites = rng.random() < 0.5, rng.integers(7, 14), rng.integers(1, 4)
    climate = rng.uniform(55, 78), _log_uniform(rng, 5, 35), _log_uniform(rng, 6, 40)
    noise, loss = rng.uniform(0.03, 0.12), rng.uniform(0.002, 0.05)
    tables, truth, recent = [], [], day > day[-1] - 14
    for s in range(sites):
        site, units = f"L{s + 1}", []
        humidity, wet, deposit = _weather(rng, day, *climate)
        wetted = wet > 0.5
        events = wetted & recent
        # Dry current is capacitive; wet current is set by the site's pollution and the material.
        dry, level, onset = rng.uniform(0.15, 0.8), _log_uniform(rng, 0.6, 5), rng.uniform(5, 12)
        for g in range(s, groups, sites):
            bay, exposure = f"{site}-T{g + 1:02}", level * rng.lognormal(0, 0.25)
            factor, words = _faults(rng, day)
            for p in range(3):
                asset = f"{bay}-{'ABC'[p]}" if towers else f"{site}-I{3 * g + p + 1:02}"
                base = dry * rng.lognormal(0, 0.1)
                clean = exposure * rng.lognormal(0, 0.2) * deposit ** rng.uniform(0.7, 1.2)
                clean *= 0.004 + wet ** rng.uniform(1.2, 1.8)
                film = clean * factor[:, p]
                # Arcs bridge the dry band, so their peaks average four times the film's current.
                sound, true = (
                    np.hypot(base, f * (1 + 3 * _arcing(f, onset))) for f in (clean, film)
                )
                arcs = (rng.random(n) < _arcing(film, onset)) * rng.lognormal(0.92, 0.6, n)
                nightly = rng.lognormal(0, 0.2, days + 2)[(day - day[0] + 0.5).astype(int)]  # wind
                peak = np.hypot(base, film * (1 + arcs) * nightly * rng.lognormal(0, 0.15, n))
                peak *= rng.lognormal(0, noise, n)
                spikes = rng.integers(n, size=rng.poisson(days / 25))  # switching, in any weather
                peak[spikes] += rng.lognormal(3, 1, len(spikes))
                kept = rng.random(n) > loss
                for start in rng.uniform(day[0], day[-1], rng.poisson(0.6)):  # radio outages
                    kept &= (day < start) | (day > start + rng.uniform(0.1, 4))
                rows = {"asset": asset, "time": time, "kind": "insulator", "site": site}
                rows |= {"bay": bay, "phase": "ABC"[p]} if towers else {}
                rows["peak (mA)"] = np.minimum(peak, 1000).round(3)  # the sensor's full scale
                sensed = humidity + rng.normal(0, 1.5) + rng.normal(0, 1.2, n)
                rows[HUMIDITY] = np.clip(sensed, 0, 100).round(1)
                tables.append(pd.DataFrame(rows)[kept])
                begun = factor[:, p] > 1
                seen = events & kept & (begun | (words[p] == "none"))
                history = (wetted & kept & ~begun).sum() * step >= 60  # an hour makes a wetting
                units.append((asset, bay, words[p], sound, true, seen, history, int(kept.sum())))
        for asset, bay, word, sound, true, seen, history, count in units:
            state = "sound" if word == "none" else "mild"
            if state == "mild" and seen.any():
                now = true[seen].mean()
                peers = [u for u in units if u[2] == "none" and (u[1] == bay or not towers)]
                peers = [u[4][seen].mean() for u in peers]
                stands_out = bool(peers) and now >= PLAIN * np.median(peers)
                dangerous = true[seen].max() > 150  # arcs this strong lead to flashover
                if now >= PLAIN * sound[seen].mean() and (history or stands_out or dangerous):
                    state = "plain"
            truth.append((asset, state, bool(seen.sum() * step >= 60), count, word))
    return _finish(rng, tables, truth, [])
