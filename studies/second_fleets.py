"""Seeded random fleets of high-voltage assets. Each function returns (readings, truth)."""

import numpy as np
import pandas as pd

END = pd.Timestamp("2026-11-28")
PLAIN = 2.5  # a plain fault reads at least this many times its sound value
SHOWN = 2.0  # a sound reference shows a fault that stands this far above it


def _spread(rng, low, high):
    """A draw that is uniform in the logarithm."""
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def _recorded(rng, chances):
    """The optional columns that this utility keeps."""
    return {name for name, chance in chances.items() if rng.random() < chance}


def _visits(rng, count, gap):
    """Working hours about `gap` days apart; outages and crews move a date by weeks."""
    back = rng.uniform(0, gap) + gap * np.arange(count)[::-1] + rng.uniform(0, 50, count)
    minutes = rng.integers(8 * 60, 15 * 60, count)
    return END - pd.to_timedelta(back.astype(int), "D") + pd.to_timedelta(minutes, "min")


def _air(times, mean, swing):
    """Normal air temperature, highest in late July and at 15:00."""
    season = np.cos(2 * np.pi * (times.day_of_year.to_numpy() - 205) / 365)
    hour = times.hour.to_numpy() + times.minute.to_numpy() / 60
    return mean + swing * season + 4 * np.cos(2 * np.pi * (hour - 15) / 24)


def _faults(rng, days, phases, causes, gross, chance=0.22, extent=(0.76, 0.14, 0.10)):
    """Multipliers on the sound level (phase by time), and a label for each phase."""
    gain, labels = np.ones((phases, len(days))), ["none"] * phases
    if rng.random() >= chance:
        return gain, labels
    count = rng.choice([1, 2, 3], p=extent) if phases == 3 else 1
    course = rng.choice(list(causes), p=[0.25, 0.3, 0.45]) if len(days) > 1 else "from the start"
    onset = days[-1] * (1 - 0.8 * rng.uniform(0.15, 1) ** 2)  # old faults were mostly repaired
    progress = {
        "from the start": np.ones(len(days)),
        "sudden": (days > onset) * 1.0,
        "gradual": np.clip((days - onset) / max(days[-1] - onset, 1e-9), 0, 1),
    }[course]
    size = _spread(rng, 1.4, gross)
    for phase in rng.choice(phases, count, replace=False):
        final = 1 + (size - 1) * rng.lognormal(0, 0.25)  # a shared cause hits phases unequally
        gain[phase] = final**progress
        labels[phase] = f"{causes[course]}, {course}, {count} of {phases}"
    return gain, labels


def _truth(asset, label, plain, usable, visits):
    state = "sound" if label == "none" else "plain" if plain else "mild"
    return {
        "asset": asset,
        "state": state,
        "usable": bool(usable),
        "visits": visits,
        "fault": label,
    }


def _shown(level, gain, phase, good):
    """Whether a sound peer, or the unit's own good readings before the fault, lie well below."""
    references = list(level[gain[:, -1] == 1, -1])
    before = level[phase, good & (gain[phase] < 1.2)]
    if len(before):
        references.append(np.median(before))
    return any(level[phase, -1] >= SHOWN * reference for reference in references)


def _tables(parts, truth, optional, kept):
    readings = pd.concat(map(pd.DataFrame, parts), ignore_index=True)
    readings = readings.drop(columns=[name for name in optional if name not in kept])
    return readings.sort_values(["time", "asset"], ignore_index=True), pd.DataFrame(truth)


def arresters(seed):
    """About 120 bays of three metal-oxide arresters, read by crews."""
    rng = np.random.default_rng([seed, 1])
    optional = {"site": 0.85, "total_current (uA)": 0.7, "ambient_temperature (°C)": 0.75}
    optional |= {"humidity (%)": 0.55, "weather": 0.45, "bay": 0.92, "phase": 0.92}
    kept = _recorded(rng, optional)
    causes = {"from the start": "bad blocks", "sudden": "seal failure", "gradual": "ageing"}
    climate = rng.uniform(10, 24), rng.uniform(5, 13)  # temperate to subtropical
    scatter = rng.uniform(0.03, 0.08)  # repeatability of a clip-on instrument
    parts, truth, bays, station, target = [], [], 0, 0, rng.integers(112, 123)
    while bays < target:
        station += 1
        site, count = f"S{station:02}", rng.integers(1, 16)
        rounds = _visits(rng, count, rng.choice([182, 365]))  # a crew reads a whole station
        air = _air(rounds, *climate) + rng.normal(0, 3.5, count)
        sky = rng.choice(3, count, p=[0.85, 0.1, 0.05])  # dry, damp, rain: crews avoid the wet
        humidity = rng.uniform(np.array([30, 78, 90])[sky], np.array([75, 92, 100])[sky])
        words = [("sunny", "clear", "cloudy"), ("damp", "mist", "overcast"), ("rain", "drizzle")]
        weather = [str(rng.choice(words[k])) for k in sky]
        volts = rng.normal(1, 0.015, count)  # the bus is regulated to a few percent
        dirt = _spread(rng, 0.5, 2)  # inland to coastal
        for number in range(rng.integers(3, 11)):
            bays += 1
            bay = f"{site}-B{number + 1:02}"
            first = rng.integers(count) if rng.random() < 0.15 else 0  # a later extension
            n, u, wet = count - first, volts[first:], sky[first:]
            times = rounds[first:] + pd.Timedelta(minutes=15 * number)
            days = (times - times[0]).days.to_numpy()
            temperature = air[first:] + 0.25 * number + rng.normal(0, 0.5, n)
            blocks = temperature + rng.uniform(0, 6, n) * (wet == 0)  # sun warms the housing
            # Block diameter sets the capacitive current; sound losses are 6-18% of it.
            capacitive = _spread(rng, 400, 1400) * rng.normal(1, 0.025, (3, 1))
            base = capacitive * rng.uniform(0.06, 0.18) * rng.lognormal(0, 0.08, (3, 1))
            # Conduction is thermally activated, and superlinear in voltage below the knee.
            sound = base * 2 ** ((blocks - 20) / rng.uniform(25, 55)) * u ** rng.uniform(2, 5)
            sound *= np.exp(rng.normal(0, 0.008) * days / 365)  # sound blocks drift little
            gain, labels = _faults(rng, days, 3, causes, 12)
            # Stray capacitance to phase B turns the outer phases' currents opposite ways.
            angle = np.radians(rng.triangular(0, 2.5, 5))
            shift = np.array([[1], [0], [-1]]) * capacitive.mean() * u * np.sin(angle)
            # A wet housing leaks in parallel: little when damp, often more than the blocks in rain.
            surface = np.array([0, 15, 200])[wet] * dirt * rng.lognormal(0, 0.6, n)
            surface = surface * rng.lognormal(0, 0.35, (3, n))
            level = sound * gain + surface
            # The voltage reference has a common phase error, and each clamping adds its own.
            error = np.radians(rng.normal(0, 0.15, n) + rng.normal(0, 0.12, (3, n)))
            resistive = level * rng.lognormal(0, scatter, (3, n)) + shift + capacitive * error
            total = np.hypot(capacitive * u, level + shift) * rng.normal(1, 0.012, (3, n))
            total = np.maximum(total, resistive)  # both come from one waveform
            for p, phase in enumerate("ABC"):
                asset = f"{bay}-{phase}"
                parts.append(
                    {"asset": asset, "time": times, "kind": "arrester"}
                    | {"site": site, "bay": bay, "phase": phase}
                    | {"resistive_current (uA)": resistive[p].round(1)}
                    | {"total_current (uA)": total[p].round()}
                    | {"ambient_temperature (°C)": temperature.round(1)}
                    | {"humidity (%)": humidity[first:].round(), "weather": weather[first:]}
                )
                # Coupling earns no credit: the ratio must hold both with it and without it.
                extra = max(shift[p, -1], 0) + surface[p, -1] * (wet[-1] < 2)
                inner = sound[p, -1] * gain[p, -1]
                large = inner + extra >= PLAIN * (sound[p, -1] + extra)
                alarming = inner + min(shift[p, -1], 0) > 500  # a usual level for replacement
                shown = alarming or _shown(sound * gain + surface * (wet < 2), gain, p, wet < 2)
                truth.append(_truth(asset, labels[p], large and shown, wet[-1] < 2, n))
    return _tables(parts, truth, optional, kept)


def stators(seed):
    """About 80 machines with a partial discharge coupler on each phase."""
    rng = np.random.default_rng([seed, 2])
    optional = {"site": 0.8, "bay": 0.92, "phase": 0.92}
    optional |= {"load (MW)": 0.65, "winding_temperature (°C)": 0.6}
    kept, polarities = _recorded(rng, optional), rng.random() < 0.5
    causes = {"from the start": "voids", "sudden": "loose bars", "gradual": "slot erosion"}
    parts, truth = [], []
    for number in range(rng.integers(74, 87)):
        site, n = f"P{number // 4 + 1:02}", rng.integers(1, 16)
        bay = f"{site}-G{number % 4 + 1}"
        times = _visits(rng, n, rng.choice([182, 365], p=[0.65, 0.35]))
        days = (times - times[0]).days.to_numpy()
        hydrogen = rng.random() < 0.2  # gas pressure suppresses discharge
        rating = _spread(rng, 150, 600) if hydrogen else _spread(rng, 10, 200)
        # Tests aim at full load, but dispatch does not always allow it; copper loss heats.
        load = np.where(rng.random(n) < 0.75, rng.uniform(0.85, 1, n), rng.uniform(0.4, 0.85, n))
        hot = rng.uniform(30, 45) + rng.uniform(40, 65) * load**2 + rng.normal(0, 4, n)
        # Sound machines span over a decade; phases differ by coupler and by nearest coil.
        base = np.clip(rng.lognormal(np.log(15 if hydrogen else 55), 0.75), 4, 250)
        sound = base * rng.lognormal(0, 0.25, (3, 1)) * np.exp(rng.normal(0.015, 0.02) * days / 365)
        # Bar forces grow with current squared; voids close as the insulation warms.
        sound *= 1 + rng.uniform(0, 0.4) * (load**2 - 0.8)
        sound *= np.exp(rng.uniform(-0.012, 0.002) * (hot - 85))
        if rng.random() < 0.2:  # new resin goes on curing for a year or two
            sound *= 1 + rng.uniform(0.4, 2.5) * np.exp(-days / rng.uniform(150, 450))
        gain, labels = _faults(rng, days, 3, causes, 20)
        loose = 0 if any("voids" in label for label in labels) else rng.uniform(0.2, 0.9)
        gain = 1 + (gain - 1) * load**loose  # discharge in the slot follows the bar forces
        # Humidity and voltage move all phases together; each coupler has scatter of its own.
        noise = rng.lognormal(0, 0.1, n) * rng.lognormal(0, rng.uniform(0.07, 0.18), (3, n))
        level = sound * gain
        for p, phase in enumerate("ABC"):
            asset = f"{bay}-{phase}"
            qm = np.maximum(level[p] * noise[p], 2)  # the instrument's lowest range
            values = {"qm (mV)": qm.round()}
            if polarities:  # voids are nearly symmetric; slot discharge favours positive pulses
                ratio = rng.lognormal(0, 0.12) * rng.lognormal(0, 0.07, n)
                ratio *= 1 + 1.5 * loose * (1 - 1 / gain[p])
                values = {"Qm+ (mV)": (qm * np.minimum(ratio, 1)).round()}
                values["Qm- (mV)"] = (qm / np.maximum(ratio, 1)).round()
            parts.append(
                {"asset": asset, "time": times, "kind": "stator"}
                | {"site": site, "bay": bay, "phase": phase}
                | values
                | {"load (MW)": (rating * load).round(1), "winding_temperature (°C)": hot.round()}
            )
            alarming = level[p, -1] > 800  # reached by only a few percent of machines
            shown = alarming or _shown(level, gain, p, np.ones(n, bool))
            truth.append(_truth(asset, labels[p], gain[p, -1] >= PLAIN and shown, True, n))
    return _tables(parts, truth, optional, kept)


def _weather(rng, times, step):
    """Humidity, the wetness of the surface (0 to 1), and the days of dust since rain."""
    day = (times.normalize() - times[0].normalize()).days.to_numpy()
    clock = day * 24 + times.hour.to_numpy() + times.minute.to_numpy() / 60
    span = day[-1] + 2
    mass = np.convolve(rng.normal(0, 4.5, span + 3), np.ones(4), "valid")  # fronts last days
    humidity = rng.uniform(55, 76) + np.interp(clock / 24, np.arange(span), mass)
    humidity += rng.uniform(12, 20) * np.cos(2 * np.pi * (clock - 5) / 24)  # highest at dawn
    fog, rain = np.zeros((2, len(times)), bool)
    for dawn in 24 * rng.integers(span, size=rng.poisson(span * rng.uniform(0.02, 0.1))):
        fog |= (clock > dawn + rng.uniform(0, 4)) & (clock < dawn + rng.uniform(6, 10))
    for start in rng.uniform(0, 24 * span, rng.poisson(span * rng.uniform(0.04, 0.22))):
        rain |= (clock > start) & (clock < start + _spread(rng, 1, 14))
    humidity = np.clip(np.where(fog, 99, np.where(rain, 96, humidity)), 15, 100)
    # Salt takes up water from about 75%; dew and fog wet fully, rain misses the undersides.
    aim = np.where(rain, 0.75, 1 / (1 + np.exp((90 - humidity) / 3.5)))
    wet, dust = np.zeros((2, len(times)))
    wet[0], dust[0] = aim[0], rng.uniform(0, 25)
    for i in range(1, len(times)):  # a film forms or dries in an hour; rain washes in a few
        wet[i] = aim[i] + (wet[i - 1] - aim[i]) * np.exp(-step / 50)
        dust[i] = dust[i - 1] * np.exp(-step / 240 * rain[i]) + step / 1440
    return humidity, wet, dust


def monitors(seed):
    """About 30 leakage-current monitors on outdoor insulators."""
    rng = np.random.default_rng([seed, 3])
    optional = {"site": 0.8, "bay": 0.9, "phase": 0.9, "humidity (%)": 0.65}
    kept = _recorded(rng, optional)
    causes = {"from the start": "damage", "sudden": "salt deposit", "gradual": "heavy pollution"}
    step, end = int(rng.choice([10, 15, 20, 30, 60])), END - pd.Timedelta(hours=rng.integers(4000))
    parts, truth, tower, target = [], [], 0, rng.integers(27, 33)
    while len(truth) < target:
        if tower == 0 or rng.random() < 0.4:  # towers of one line share their weather
            site, n = f"L{tower + 1:02}", rng.integers(30, 121) * 1440 // step
            times = pd.date_range(end=end, periods=n, freq=f"{step}min")
            days = np.arange(n) * step / 1440
            humidity, wet, dust = _weather(rng, times, step)
        tower += 1
        bay, phases = f"{site}-T{tower:02}", 3 if rng.random() < 0.55 else 1
        # A dry string passes capacitive current; wet ordinary dust adds a few milliamperes.
        dry = _spread(rng, 0.2, 1.2) * rng.lognormal(0, 0.08, (phases, 1))
        film = _spread(rng, 1, 8) * rng.lognormal(0, 0.25, (phases, 1))
        film = film * (0.5 + 1 - np.exp(-dust / 25)) * wet**1.5  # wind limits the deposit
        film *= rng.lognormal(0, 0.25, 122)[days.astype(int)]  # no two nights wet alike
        # Pollution settles on a whole tower more often than faults strike a whole bay.
        chance = 0.18 if phases == 3 else 0.11
        gain, labels = _faults(rng, days, phases, causes, 80, chance, (0.55, 0.15, 0.3))
        damaged = any("damage" in label for label in labels)
        if not damaged:  # rain takes off only the soluble part of a heavy deposit
            gain = 1 + (gain - 1) * (1 - 0.4 * np.exp(-dust / 5))
        sound = dry + film
        level = dry * gain ** (0.15 * damaged) + film * gain  # a crack leaks a little when dry
        wetted = wet > 0.5
        for p in range(phases):
            asset = f"{bay}-{'ABC'[p]}"
            # Dry-band arcs make wet peaks erratic; the arc's resistance bounds them.
            peak = level[p] * rng.lognormal(0, 0.04 + 0.3 * wet)
            peak /= np.hypot(1, peak / 900)
            spikes = rng.random(n) < rng.uniform(0, 0.08) * step / 1440  # switching, lightning
            peak[spikes] += np.exp(rng.uniform(np.log(15), np.log(500), spikes.sum()))
            logged = rng.random(n) > 0.01  # lost radio packets
            moisture = np.clip(humidity + rng.normal(0, 1.5) + rng.normal(0, 1.2, n), 5, 100)
            parts.append(
                {"asset": asset, "time": times[logged], "kind": "insulator"}
                | {"site": site, "bay": bay, "phase": "ABC"[p]}
                | {"peak (mA)": peak[logged].round(2), "humidity (%)": moisture[logged].round()}
            )
            since = wetted & logged & ((gain[p] > 1) | (labels[p] == "none"))
            plain = False
            if since.any():  # the last wettings: three days back from the latest one
                last = since & (days > days[since][-1] - 3)
                now = level[p, last].mean()
                references = list(level[gain[:, -1] == 1][:, last].mean(axis=1))
                if (before := wetted & logged & (gain[p] < 1.2)).any():
                    references.append(level[p, before].mean())
                # Peaks of 100 mA mean sustained dry-band arcing, alarming on any string.
                shown = now > 100 or any(now >= SHOWN * value for value in references)
                plain = shown and now >= PLAIN * sound[p, last].mean()
            truth.append(_truth(asset, labels[p], plain, since.any(), int(logged.sum())))
    return _tables(parts, truth, optional, kept)
