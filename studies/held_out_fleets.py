"""Seeded fleets of high-voltage assets, drawn from physics. Each returns (readings, truth)."""

import numpy as np
import pandas as pd

EPOCH = pd.Timestamp("2010-01-01")
END = 5500  # days from the epoch to the last round of visits


def _spread(rng, sigma, size=None):
    return rng.lognormal(0, sigma, size)


def _between(rng, low, high):
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def _faults(rng, days):
    """Multipliers (phase, time) of a group of three, and a few words on each phase."""
    factor, words = np.ones((3, len(days))), ["none"] * 3
    if rng.random() > 0.22:  # at 1.35 units per faulty group, a tenth of the units
        return factor, words
    count = rng.choice([1, 2, 3], p=[0.75, 0.15, 0.1])
    shape = rng.choice(["from the start", "step", "ramp"]) if len(days) > 1 else "from the start"
    progress = np.ones(len(days))
    if shape != "from the start":
        onset = days[0] + rng.uniform(0.1, 0.97) * np.ptp(days)
        progress = np.clip((days - onset) / (days[-1] - onset), 0, 1)
        progress = np.ceil(progress) if shape == "step" else progress
    size, runaway = _between(rng, 1.3, 15), rng.random() < 0.5  # damage may feed on itself
    for p in rng.choice(3, count, replace=False):
        own = max(1.3, size * _spread(rng, 0.15))  # a common cause never strikes equally
        factor[p] = own**progress if runaway else 1 + (own - 1) * progress
        words[p] = f"{shape}, x{own:.1f}, {count} of 3"
    return factor, words


def _visits(rng, step):
    """Days of 1 to 15 rounds; outages and weather move each by some weeks."""
    count = rng.integers(1, 16)
    return END - rng.uniform(0, step) - step * np.arange(count)[::-1] + rng.uniform(-45, 45, count)


def _season(days):
    return -np.cos(2 * np.pi * (days - 20) / 365.25)


def _rows(kind, site, bay, p, days, columns):
    time = (EPOCH + pd.to_timedelta(np.round(days * 1440).astype(int), unit="min")).to_numpy()
    names = {"asset": f"{bay}-{'ABC'[p]}", "time": time, "kind": kind, "site": site}
    return names | {"bay": bay, "phase": "ABC"[p]} | columns


def _truth(rows, fault, plain, usable):
    state = "sound" if fault == "none" else "plain" if plain else "mild"
    return rows["asset"], state, bool(usable), len(rows["time"]), fault


def _tables(rng, units, truth, optional=()):
    counts = [len(unit["time"]) for unit in units]
    columns = {}
    for name, first in units[0].items():
        values = [unit[name] for unit in units]
        join = np.ndim(first) > 0
        columns[name] = np.concatenate(values) if join else pd.Series(values).array.repeat(counts)
    unrecorded = [name for name in optional if rng.random() < 0.2]
    readings = pd.DataFrame(columns).drop(columns=unrecorded)
    return readings, pd.DataFrame(truth, columns=["asset", "state", "usable", "visits", "fault"])


def _evident(p, true, factor, good, danger):
    """Whether a table of visits could show phase p's fault: by history, sisters or level."""
    history = (good & (factor[p] == 1))[:-1].any()
    sisters = true[factor[:, -1] == 1, -1]
    exceeds = len(sisters) > 0 and true[p, -1] >= 2.5 * sisters.mean()
    return history or exceeds or true[p, -1] >= danger


def arresters(seed):
    rng = np.random.default_rng([seed, 1])
    mean, swing = rng.uniform(8, 27), rng.uniform(4, 14)  # continental to tropical
    damp, rainy = rng.uniform(45, 72), rng.uniform(0.02, 0.08)  # crews mostly avoid rain
    gain, angle = rng.uniform(0.01, 0.05), rng.uniform(0.05, 0.35)  # clamp errors; angle in deg
    step = rng.choice([182.6, 365.25])
    # Per make: capacitive uA (block area), loss share at 20 C, growth per K, voltage exponent.
    low, high = [350, 0.05, 0.008, 1.5], [1400, 0.17, 0.028, 5]
    makes = rng.uniform(low, high, (rng.integers(2, 7), 4))
    units, truth, left = [], [], 0
    for number in range(rng.integers(100, 151)):
        if left == 0:  # a crew reads a whole substation in a day, under one weather and voltage
            left, site = rng.integers(3, 11), f"S{number:03d}"
            rounds = np.floor(_visits(rng, step)) + 0.38
            n, usual = len(rounds), makes[rng.integers(len(makes))]
            air, wet = mean + swing * _season(rounds) + rng.normal(0, 4, n), rng.random(n) < rainy
            moist = np.where(wet, rng.uniform(86, 100, n), rng.normal(damp, 12, n).clip(15, 90))
            volts = rng.normal(1, 0.015) + rng.normal(0, 0.012, n)  # the grid's operating band
            stray = rng.uniform(0.5, 4.5)  # degrees; set by the spacing of the phases
        left -= 1
        first = rng.integers(n) if rng.random() < 0.2 else 0  # bays added later
        days, rain, rh, u = (x[first:] for x in (rounds + left / 40, wet, moist, volts))
        shape = (3, len(days))
        ambient = air[first:] + rng.normal(0, 1, len(days))
        block = ambient + rng.uniform(0, 8, len(days)) * ~rain + rng.normal(0, 0.8, shape)  # sun
        make = usual if rng.random() < 0.6 else makes[rng.integers(len(makes))]
        capacitive, share, per_kelvin, exponent = make
        u = u * rng.normal(1, 0.004, (3, 1))  # unbalance
        ic = capacitive * _spread(rng, 0.04) * _spread(rng, 0.025, (3, 1)) * u
        ic = ic * (1 + 0.001 * (block - 20))  # permittivity rises a little with heat
        sound = capacitive * share * _spread(rng, 0.13) * _spread(rng, 0.1, (3, 1))  # batch, unit
        sound = sound * u**exponent * np.exp(per_kelvin * (block - 20))
        sound *= np.exp(rng.normal(0, 0.008) * (days - days[0]) / 365)  # stable blocks drift little
        factor, words = _faults(rng, days)
        true = sound * factor
        # The housing conducts a little in damp air, and as much as the blocks or more in rain.
        film = np.where(rain, 200 * _spread(rng, 0.9, len(days)), 12 * np.exp((rh - 85) / 8))
        loss = true + film * _spread(rng, 0.4) * _spread(rng, 0.35, shape)
        turn = np.array([[1], [0], [-1]]) * stray * _spread(rng, 0.2) + rng.normal(0, 0.2, (3, 1))
        turn = turn.clip(-5, 5) + angle * (rng.normal(0, 0.7, len(days)) + rng.normal(0, 1, shape))
        seen = (loss + 1j * ic) * np.exp(-1j * np.radians(turn))
        seen *= _spread(rng, 0.01, len(days)) * _spread(rng, 0.01, shape)  # the clamp's jaws
        resistive = seen.real * _spread(rng, gain, shape) + rng.normal(0, 1.5, shape)
        for p in range(3):
            columns = {
                "resistive_current (uA)": np.minimum(resistive[p], abs(seen[p])).round(1),
                "total_current (uA)": abs(seen[p]).round(1),
                "ambient_temperature (°C)": ambient.round(),
                "humidity (%)": rh.round(),
            }
            units.append(_rows("arrester", site, f"{site}-B{number:03d}", p, days, columns))
            beyond = true[p, -1] - sound[p, -1] > ic[p, -1] * np.sin(np.radians(5))
            plain = factor[p, -1] >= 2.5 and beyond and _evident(p, true, factor, ~rain, 500)
            truth.append(_truth(units[-1], words[p], plain, not rain[-1]))
    return _tables(rng, units, truth, ["ambient_temperature (°C)", "humidity (%)"])


def stators(seed):
    rng = np.random.default_rng([seed, 2])
    typical = _between(rng, 30, 110)  # mV; hydrogen-cooled fleets are quiet, air-cooled are not
    scatter, noise = rng.uniform(0.1, 0.25), rng.uniform(2, 10)  # discharge is a random process
    idling, cooling = rng.uniform(0.02, 0.1), rng.uniform(18, 38)  # peaking duty; inlet in C
    step = rng.choice([182.6, 365.25])
    units, truth, left = [], [], 0
    for number in range(rng.integers(60, 101)):
        if left == 0:  # a plant has sister machines of one design
            left, site, rounds = rng.integers(1, 7), f"P{number:03d}", _visits(rng, step)
            rating, design = _between(rng, 20, 600), typical * _spread(rng, 0.65)
            rise = rng.uniform(45, 75)  # K at full load, within class B
        left -= 1
        days = rounds[rng.integers(len(rounds)) if rng.random() < 0.2 else 0 :] + left / 24
        n = len(days)
        idle = rng.random(n) < idling
        load = np.where(idle, rng.uniform(0.02, 0.2, n), rng.normal(0.85, 0.13, n).clip(0.45, 1))
        hot = cooling + 5 * _season(days) + rise * (0.25 + 0.75 * load**2) + rng.normal(0, 3, n)
        sound = design * _spread(rng, 0.5) * _spread(rng, 0.3, (3, 1))  # machine, phase
        years = (days - days[0]) / 365
        new = rng.uniform(0.3, 1.5) * (rng.random() < 0.2)  # resin cures and bars bed in
        sound = sound * (1 + new * np.exp(-years / rng.uniform(0.4, 1.2)))
        sound *= np.exp(rng.normal(0.01, 0.015) * years)  # ordinary ageing
        # Voids close as the wall warms; bar forces grow with the square of the current.
        thermal = rng.normal(-0.005, 0.005) + rng.normal(0, 0.0015, (3, 1))
        sound *= np.exp(thermal * (hot - 80) + rng.uniform(0, 0.4) * (load**2 - 0.7))
        sound *= _spread(rng, 0.1, n)  # terminal voltage, humidity and gas pressure of the day
        factor, words = _faults(rng, days)
        # A loose bar stops moving, and hides its discharge, as the current falls.
        shown = np.minimum(1, (load / 0.7) ** 2) if rng.random() < 0.4 else 1
        true, floor = sound * (1 + (factor - 1) * shown), noise * _spread(rng, 0.35)
        seen = true * _spread(rng, scatter, (3, n))
        seen = np.maximum(seen, floor * _spread(rng, 0.15, (3, n)))
        true, sound = np.maximum(true, floor), np.maximum(sound, floor)
        for p in range(3):
            columns = {
                "qm (mV)": seen[p].round().clip(1),
                "load (MW)": (rating * load).round(1),
                "winding_temperature (°C)": hot.round(),
            }
            units.append(_rows("stator", site, f"{site}-G{number:03d}", p, days, columns))
            plain = true[p, -1] >= 2.5 * sound[p, -1] and _evident(p, true, factor, ~idle, 1000)
            truth.append(_truth(units[-1], words[p], plain, not idle[-1]))
    return _tables(rng, units, truth, ["load (MW)", "winding_temperature (°C)"])


def _weather(rng, days, damp, rains, fogs):
    """A site's humidity, surface wetness (0 to 1) and the deposit relative to its start."""
    step, knots = days[1] - days[0], np.arange(days[0] - 2, days[-1] + 3, 2)
    rh = damp + np.interp(days, knots, rng.normal(0, 8, len(knots)))  # passing air masses
    rh += rng.uniform(10, 20) * np.cos(2 * np.pi * (days - 0.2))  # highest near dawn
    rain, fog = np.zeros((2, len(days)))
    for start in rng.uniform(days[0], days[-1], rng.poisson(rains * np.ptp(days))):
        rain[(days >= start) & (days < start + _between(rng, 1, 16) / 24)] = _between(rng, 0.4, 6)
    for dawn in np.unique(np.floor(days)) + 0.2:
        if rng.random() < fogs:
            fog[abs(days - dawn) < rng.uniform(1.5, 5) / 24] = 1
    rh = np.maximum(rh.clip(15, 97), np.maximum(99.5 * fog, 96 * (rain > 0)))
    rh = pd.Series(rh).ewm(halflife=0.3 / 24 / step).mean().to_numpy()
    # Salts take up water from about 75 %; fog and rain wet through, over an hour or so.
    wet = np.maximum(0.75 / (1 + np.exp((89 - rh) / 3.5)), np.maximum(fog, 0.85 * (rain > 0)))
    wet = pd.Series(wet).ewm(halflife=0.6 / 24 / step).mean().to_numpy()
    kept = np.exp(-np.cumsum(rain) * step * 24 / rng.uniform(25, 70))  # mm that wash off 63 %
    deposit = kept * (1 + np.cumsum(rng.uniform(0.008, 0.03) * step / kept))
    return rh, wet, 0.3 + 0.7 * deposit  # rain never reaches under the sheds


def _leakage(dry, surface):
    """Typical peak in mA: above a few mA the film dries in bands, and arcs bridge them."""
    arcing = surface**2 / (surface**2 + 5**2)
    pulse = surface * (1 + 1.5 * arcing)
    return np.hypot(dry, pulse / (1 + pulse / 1200)), arcing  # the wet film limits the arc


def monitors(seed):
    rng = np.random.default_rng([seed, 3])
    step = rng.choice([10, 15, 20, 30, 60]) / 1440
    days = END + rng.integers(365) + np.arange(0, rng.uniform(30, 120), step)
    n, towers = len(days), rng.random() < 0.5
    climate = rng.uniform(55, 78), _between(rng, 0.03, 0.25), rng.uniform(0.02, 0.15)
    typical = _between(rng, 0.7, 4)  # mA through a wetted string in light to medium pollution
    noise, lost = rng.uniform(0.01, 0.06), rng.uniform(0.005, 0.06)
    units, truth, groups = [], [], rng.integers(7, 14)
    for number, count in enumerate(map(len, np.array_split(range(groups), rng.integers(1, 5)))):
        site, (rh, wet, deposit) = f"L{number}", _weather(rng, days, *climate)
        level, capacitive = typical * _spread(rng, 0.45), _between(rng, 0.15, 0.9)
        wetting, strings = wet > 0.5, []
        for tower in range(count):
            factor, words = _faults(rng, days)  # local pollution, or lost water repellence
            exposure = level * _spread(rng, 0.25)
            nights = _spread(rng, 0.2, 122)[(days - days[0] + 0.5).astype(int)]  # wind and dew
            switching = rng.random(n) < 0.08 * step  # a surge reaches the whole tower
            for p in range(3):
                dry = capacitive * _spread(rng, 0.1)
                surface = exposure * _spread(rng, 0.2) * nights * deposit
                surface *= 0.004 + wet ** rng.uniform(1.5, 2.2)
                true, arcing = _leakage(dry, surface * factor[p])
                # Arcs are erratic, and a longer interval catches a larger one.
                seen = true * np.exp((0.04 + 0.15 * wet + 0.45 * arcing) * rng.normal(0, 1, n))
                seen = seen * (step * 72) ** (0.12 * arcing) + abs(rng.normal(0, noise, n))
                spikes = (switching & (rng.random(n) < 0.7)) | (rng.random(n) < 0.03 * step)
                seen += spikes * 20 * _spread(rng, 1, n)
                heard = rng.random(n) > lost
                if rng.random() < 0.2:  # a flat battery or a modem that is down for days
                    heard &= abs(days - rng.choice(days)) > rng.uniform(0.2, 3)
                humidity = (rh + rng.normal(0, 1.5) + rng.normal(0, 1, n)).clip(5, 100).round()
                columns = {"peak (mA)": seen[heard].round(3), "humidity (%)": humidity[heard]}
                rows = _rows("insulator", site, f"{site}-T{tower:02d}", p, days[heard], columns)
                if not towers:
                    rows |= {"asset": f"{site}-I{3 * tower + p:02d}", "bay": None, "phase": None}
                sound = _leakage(dry, surface)[0]
                strings.append((rows, words[p], factor[p] > 1, wetting & heard, true, sound))
        peers = [true for _, fault, _, _, true, _ in strings if fault == "none"]
        hours = 2 / 24 / step - 1e-6  # a real wetting is seen for two hours or more
        for rows, fault, faulty, wetted, true, sound in strings:
            since = wetted & (faulty | (fault == "none"))
            recent = since & (days > days[-1] - 14)
            usable, plain = recent.sum() >= hours, False
            if fault != "none" and recent.any():
                now = true[recent].mean()
                exceeds = bool(peers) and now >= 2.5 * np.median([x[recent].mean() for x in peers])
                evident = (wetted & ~faulty).sum() >= hours or exceeds or now >= 100
                plain = now >= 2.5 * sound[recent].mean() and evident
            units.append(rows)
            truth.append(_truth(rows, fault, plain, usable))
    return _tables(rng, units, truth)
