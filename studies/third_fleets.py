"""Seeded random fleets of arresters, stators and insulator monitors, each as (readings, truth).

Truth is judged against a twin of each unit that has the same conditions and no fault.
"""

import numpy as np
import pandas as pd

END = pd.Timestamp("2026-11-28")
PLAIN = 2.5
PLACES = ["Alder", "Brook", "Cliff", "Dale", "Elm", "Ford", "Glen", "Heath", "Isle", "Juniper"]


def _log_uniform(rng, low, high):
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def _scatter(rng, sigma, size=None):
    return rng.lognormal(0, sigma, size)


def _times(days):
    return (END + pd.to_timedelta(days, unit="D")).round("min")


def _summer(days):
    """+1 in late July and -1 in late January; days count from END."""
    return np.cos(2 * np.pi * (days + END.day_of_year - 205) / 365.25)


def _visits(rng, most):
    """Days of a yearly or half-yearly round, which slips by weeks with crews and outages."""
    count, gap = rng.integers(1, most + 1), rng.choice([182.6, 365.25])
    planned = -40 - rng.uniform(0, gap) - gap * np.arange(count)[::-1]
    return planned.round() + rng.integers(-35, 36, count)


def _faults(rng, days, units, gross):
    """Each unit's multiplier at each time (1 while sound), and words for the scenario."""
    factor, words = np.ones((units, len(days))), ["none"] * units
    if rng.random() > (0.23 if units == 3 else 0.1):  # a tenth of all units
        return factor, words
    # A seal or a bar fails alone; a bad batch, a storm or a dirty site takes several.
    count = rng.choice([1, 2, 3], p=[0.78, 0.13, 0.09]) if units == 3 else 1
    course = rng.choice(["from the start", "sudden", "gradual"], p=[0.3, 0.3, 0.4])
    if len(days) == 1:
        course = "from the start"
    onset = days[0] + rng.uniform(0.25, 0.98) * (days[-1] - days[0])
    progress = np.ones(len(days)) if course == "from the start" else 1.0 * (days > onset)
    if course == "gradual":  # deterioration feeds itself, so the growth is exponential
        progress = np.clip((days - onset) / (days[-1] - onset), 0, 1)
    size = _log_uniform(rng, 1.4, gross)
    for unit in rng.choice(units, count, replace=False):
        factor[unit] = max(1.25, size * _scatter(rng, 0.2)) ** progress
        words[unit] = f"{course}, {count} of {units}"
    return factor, words


def _truth(asset, words, cause, plain, usable, visits):
    state = "sound" if words == "none" else "plain" if plain else "mild"
    fault = words if state == "sound" else f"{cause}, {words}"
    return asset, state, bool(usable), int(visits), fault


def _unrecorded(rng, chances):
    """The optional columns that this utility leaves out. Bay and phase go together."""
    absent = [name for name, chance in ({"site": 0.8} | chances).items() if rng.random() > chance]
    return absent + ["phase"] * ("bay" in absent)


def _tables(frames, truth, absent):
    readings = pd.concat(frames).drop(columns=absent).sort_values("time", kind="stable")
    columns = ["asset", "state", "usable", "visits", "fault"]
    return readings.reset_index(drop=True), pd.DataFrame(truth, columns=columns)


def _frame(asset, days, kind, site, bay, phase, values):
    names = {"asset": asset, "time": _times(days), "kind": kind}
    return pd.DataFrame(names | {"site": site, "bay": bay, "phase": phase} | values)


def arresters(seed):
    """About 120 bays of three metal-oxide arresters; currents are peak values."""
    rng = np.random.default_rng([seed, 1])
    chances = {"bay": 0.92, "total_current (uA)": 0.7, "ambient_temperature (°C)": 0.75}
    absent = _unrecorded(rng, chances | {"humidity (%)": 0.55, "weather": 0.5})
    climate, swing = rng.uniform(10, 25), rng.uniform(5, 13)  # temperate to subtropical
    noise = rng.uniform(0.02, 0.06)  # repeatability of a clip-on instrument
    frames, truth = [], []
    for number, station in enumerate(np.sort(rng.integers(0, 20, rng.integers(112, 129)))):
        site = f"{PLACES[station % 10]} {['North', 'South'][station // 10]}"
        bay = f"Bay {number + 1:03d}"
        yard = np.random.default_rng([seed, 11, station])  # one crew reads a yard in a day
        days = _visits(yard, 15)
        air = climate + swing * _summer(days) + yard.normal(2, 3.5, len(days))
        sky = yard.choice(4, len(days), p=[0.52, 0.33, 0.1, 0.05])  # crews avoid rain
        humidity = np.array([45, 62, 84, 95])[sky] + yard.normal(0, np.array([10, 8, 4, 2])[sky])
        volts = 1 + yard.normal(0, 0.012, len(days))  # the busbar is held within a few percent
        first = rng.integers(len(days)) if rng.random() < 0.2 else 0  # bays added later
        days, air, sky, humidity, volts = (x[first:] for x in (days, air, sky, humidity, volts))
        n, hour = len(days), rng.uniform(8.5, 16, len(days))
        air = air + 0.6 * (np.minimum(hour, 14) - 12)  # the day warms as the crew works
        capacitive = _log_uniform(rng, 450, 1700)  # block diameter and grading, 66 to 400 kV
        typical = capacitive * rng.uniform(0.07, 0.17)  # loss angle of healthy blocks
        doubling = rng.uniform(22, 45)  # kelvin; conduction is thermally activated
        exponent = rng.uniform(2, 5)  # still below the knee of the curve
        coupling = np.radians(rng.triangular(0, 2, 5))  # set by spacing and height
        blocks = air + (sky == 0) * rng.uniform(0, 7, n)  # the sun warms the housing
        conditions = 2 ** ((blocks - 20) / doubling) * volts**exponent
        angle = np.radians(rng.normal(0, 0.2, n))  # phase error of the voltage reference
        # Microamperes over the housing: next to none when dry, hundreds in rain.
        film = np.array([0.5, 1, 14, 220])[sky] * _scatter(rng, 0.7, n)
        factor, words = _faults(rng, days, 3, 14)
        cause = rng.choice(["moisture ingress", "aged blocks", "surge damage"])
        for p, phase in enumerate("ABC"):
            ageing = 1 + rng.normal(0.003, 0.008) * (days - days[0]) / 365  # stable blocks
            sound = typical * _scatter(rng, 0.1) * conditions * ageing  # batch tolerance
            linear = sound / conditions**0.5  # a moist path follows heat and voltage less
            excess = (factor[p] - 1) * (linear if cause == "moisture ingress" else sound)
            excess *= np.where(np.arange(n) < n - 1, _scatter(rng, 0.08, n), 1)
            reactive = capacitive * _scatter(rng, 0.025) * volts * (0.97 if p == 1 else 1)
            shift = capacitive * volts * np.sin(coupling) * (1 - p)
            loss = sound + excess + shift + film * _scatter(rng, 0.3, n)
            read = loss * _scatter(rng, noise, n) + reactive * angle + rng.normal(0, 2.5, n)
            values = {
                "resistive_current (uA)": read.round(1),
                "total_current (uA)": (np.hypot(reactive, loss) * _scatter(rng, 0.01, n)).round(),
                "ambient_temperature (°C)": (air + rng.normal(0, 0.7, n)).round(1),
                "humidity (%)": humidity.clip(15, 100).round(),
                "weather": np.array(["sunny", "cloudy", "damp", "rain"])[sky],
            }
            asset = f"LA-{number + 1:03d}-{phase}"
            when = days + hour / 24 + p * 4 / 1440
            frames.append(_frame(asset, when, "arrester", site, bay, phase, values))
            large = excess[-1] >= (PLAIN - 1) * (sound[-1] + max(shift[-1], 0))
            peer = "bay" not in absent and "none" in words
            earlier = np.any((factor[p] < 1.1) & (sky < 3))
            alarming = sound[-1] + excess[-1] - abs(shift[-1]) > 500 * max(1, conditions[-1])
            plain = large and (peer or earlier or alarming)
            truth.append(_truth(asset, words[p], cause, plain, sky[-1] < 3, n))
    return _tables(frames, truth, absent)


def stators(seed):
    """About 80 machines with an 80 pF coupler on each phase, tested on line."""
    rng = np.random.default_rng([seed, 2])
    absent = _unrecorded(rng, {"bay": 0.92, "load (MW)": 0.65, "winding_temperature (°C)": 0.6})
    absent += ["qm (mV)"] if rng.random() < 0.5 else ["Qm+ (mV)", "Qm- (mV)"]
    frames, truth = [], []
    for number in range(1, rng.integers(74, 87) + 1):
        site, bay = f"{rng.choice(PLACES)} Power", f"Unit {number:02d}"
        days = _visits(rng, 14)
        n, when = len(days), days + rng.uniform(8, 17, len(days)) / 24
        # 6.6 kV air-cooled, 13.8 kV air-cooled, and hydrogen-cooled, whose pressure quenches PD.
        median, rating = [(28, 8), (75, 70), (16, 350)][rng.choice(3, p=[0.25, 0.55, 0.2])]
        level = median * np.exp(np.clip(rng.normal(0, 0.7), -2, 1.6))  # like machines vary widely
        rating *= _scatter(rng, 0.4)
        # Testers aim for full load, but dispatch does not always allow it.
        load = np.where(rng.random(n) < 0.75, rng.uniform(0.85, 1, n), rng.uniform(0.4, 0.85, n))
        hot = 40 + rng.uniform(40, 65) * load**2 + 4 * _summer(days) + rng.normal(0, 3, n)
        # Voids close as the wall swells with heat; bar forces go as the current squared.
        common = np.exp(rng.uniform(-0.012, 0.002) * (hot - 85))
        common *= 1 + rng.uniform(0, 0.25) * (load**2 - 0.8)
        common *= _scatter(rng, rng.uniform(0.05, 0.15), n)  # voltage, humidity, gas pressure
        if rng.random() < 0.18:  # new resin goes on curing for a year or two
            common *= 1 + rng.uniform(0.4, 2.5) * np.exp((days[0] - days) / rng.uniform(150, 400))
        common *= np.exp(rng.uniform(0, 0.035) * (days - days[-1]) / 365)  # normal slow ageing
        factor, words = _faults(rng, days, 3, 18)
        # Slot discharge favours positive pulses, voids at the copper negative ones.
        causes = [("loose bars", 1, 0.45), ("delamination", 1, 0.9), ("voids at copper", 0.5, 1)]
        cause, plus, minus = causes[rng.integers(3)]
        drive = 0.45 + 0.65 * load**2 if cause == "loose bars" else 1
        for p, phase in enumerate("ABC"):
            sound = level * _scatter(rng, 0.25) * common  # distance of the sources from the coupler
            excess = sound * (factor[p] - 1) * drive
            tilt, repeat = _scatter(rng, 0.07), _scatter(rng, 0.1, n)
            twin = np.array([sound * tilt, sound / tilt])
            actual = twin + np.outer([plus, minus], excess)
            read = actual * repeat * _scatter(rng, 0.05, (2, n)) + rng.normal(0, 1, (2, n))
            read = read.clip(2).round()  # the instrument's lowest window
            values = {
                "qm (mV)": read.max(axis=0),
                "Qm+ (mV)": read[0],
                "Qm- (mV)": read[1],
                "load (MW)": (rating * load).round(1),
                "winding_temperature (°C)": hot.round(),
            }
            asset = f"M{number:02d}-{phase}"
            frames.append(_frame(asset, when, "stator", site, bay, phase, values))
            last = actual[:, -1].max()
            peer = "bay" not in absent and "none" in words
            shown = peer or np.any(factor[p] < 1.1) or last > 800  # high for any class
            plain = last >= PLAIN * twin[:, -1].max() and shown
            truth.append(_truth(asset, words[p], cause, plain, True, n))
    return _tables(frames, truth, absent)


def _wander(rng, n, steps):
    """Noise of unit variance that remembers about `steps` samples."""
    kernel = np.exp(-np.arange(5 * steps) / steps)
    kernel /= np.linalg.norm(kernel)
    return np.convolve(rng.normal(size=n + len(kernel) - 1), kernel, "valid")


def _weather(rng, days):
    """Humidity, wetness of the surface (0 to 1) and share of deposit left, every ten minutes."""
    n, night = len(days), np.cos(2 * np.pi * (days - 5 / 24))  # coolest just before dawn
    humidity = rng.uniform(58, 76) + rng.uniform(12, 20) * night + 9 * _wander(rng, n, 300)
    rain, fog = np.zeros(n), np.zeros(n, bool)
    for start in rng.integers(0, n, rng.poisson(n / 144 / rng.uniform(5, 20))):
        rain[start : start + rng.integers(6, 70)] = _log_uniform(rng, 0.5, 8)  # mm an hour
    for dawn in np.flatnonzero(night > 0.9999):
        if humidity[dawn] > 85 and rng.random() < 0.2:  # fog needs a moist, still night
            fog[max(0, dawn - rng.integers(6, 30)) : dawn + rng.integers(6, 30)] = True
    humidity = np.where(fog | (rain > 0), 98, humidity).clip(15, 99)
    # Salts take up water from 75 %, dew wets most of the surface, and fog the undersides too.
    target = np.where(fog, 1, np.where(rain > 0, 0.8, 0.7 * ((humidity - 75) / 24).clip(0) ** 2))
    wet, dust, film, deposit = np.empty(n), np.empty(n), 0.0, 1.0
    for i in range(n):
        film += (target[i] - film) / (3 if target[i] > film else 6)  # dries in about an hour
        deposit += (1.3 - deposit) / 4000 - 0.004 * rain[i] * (deposit - 0.5)  # rain washes tops
        wet[i], dust[i] = film, deposit
    return humidity, wet, dust


def _peak(dry, leakage):
    """Above some milliamperes dry bands arc, and peaks outrun the layer's conductance."""
    return np.hypot(dry, np.minimum(leakage * (1 + leakage / 15) ** 0.35, 900))


def monitors(seed):
    """About 30 monitors on outdoor insulators, logging the highest peak of each interval."""
    rng = np.random.default_rng([seed, 3])
    absent = _unrecorded(rng, {"bay": 0.85, "humidity (%)": 0.65})
    stride = rng.choice([1, 2, 3, 6])  # logging interval, in tens of minutes
    days = np.arange(-144 * rng.integers(30, 121), 0) / 144 - rng.integers(0, 300)
    sites = [(f"{name} Line", *_weather(rng, days)) for name in PLACES[: rng.integers(2, 5)]]
    frames, truth, number, wanted = [], [], 0, rng.integers(27, 33)
    while len(truth) < wanted:
        number, units = number + 1, rng.choice([1, 3])
        site, humidity, wet, dust = sites[rng.integers(len(sites))]
        # Some monitors are fitted later, but all log for at least a month.
        first = 6 * rng.integers(len(days) // 6 - 719) if rng.random() < 0.25 else 0
        when, humidity, wet, dust = (x[first:] for x in (days, humidity, wet, dust))
        n, bay = len(when), f"Tower {number:02d}"
        dry = _log_uniform(rng, 0.2, 1.2)  # mA through the string's capacitance
        wetted = _log_uniform(rng, 1, 8)  # mA when soaked: polymer low, dusty glass high
        local = _scatter(rng, 0.2) * np.exp(0.2 * _wander(rng, n, 36))  # wind and shelter
        factor, words = _faults(rng, when, units, 40)
        cause = rng.choice(["heavy pollution", "damage"], p=[0.7, 0.3])
        # A wetting is a day, noon to noon, whose surface is well wetted for an hour or more.
        day = np.floor(when + 0.5).astype(int)
        soaked = wet > 0.4
        wettings = [soaked & (day == d) for d in np.unique(day) if soaked[day == d].sum() >= 6]
        for p in range(units):
            phase = "ABC"[p] if units == 3 else rng.choice(list("ABC"))
            leakage = wetted * _scatter(rng, 0.2) * local * dust * wet**1.5
            leakage *= np.exp(rng.normal(0, 0.1 + 0.3 * wet))  # scintillation comes in bursts
            base = dry * _scatter(rng, 0.08) * (1 + 0.002 * (humidity - 60))
            twin = _peak(base, leakage)
            # Cracked or tracked units leave less of the string to hold the voltage, even dry.
            actual = _peak(base * factor[p] ** (0.15 * (cause == "damage")), leakage * factor[p])
            read = (actual * _scatter(rng, 0.03, n)).reshape(-1, stride).max(axis=1)
            spikes = rng.integers(0, len(read), rng.poisson(n / 144 / 35))  # switching, lightning
            read[spikes] += 40 * _scatter(rng, 1, len(spikes)).clip(0, 20)
            sensor = humidity[stride - 1 :: stride] + rng.normal(rng.normal(0, 1.5), 1, len(read))
            values = {"peak (mA)": read.round(2), "humidity (%)": sensor.clip(5, 100).round()}
            asset, stamps = f"INS-{number:02d}-{phase}", when[stride - 1 :: stride] + 1 / 144
            frame = _frame(asset, stamps, "insulator", site, bay, phase, values)
            frames.append(frame[rng.random(len(frame)) > 0.01])  # lost radio packets
            since = [w for w in wettings if words[p] == "none" or factor[p][w].min() > 1]
            plain = False
            if since:
                ratio = np.median([actual[w].max() / twin[w].max() for w in since[-3:]])
                peer = "bay" not in absent and "none" in words
                earlier = any(factor[p][w].max() < 1.1 for w in wettings)
                alarming = np.median([actual[w].max() for w in since[-3:]]) > 100  # strong arcs
                plain = ratio >= PLAIN and (peer or earlier or alarming)
            truth.append(_truth(asset, words[p], cause, plain, len(since), len(frames[-1])))
    return _tables(frames, truth, absent)
