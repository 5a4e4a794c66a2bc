"""Sensor designs and bench tests, as sentences, tables and plots."""

from collections.abc import Sequence

import numpy as np

from creepage.core.evidence import Axis, Evidence, Plot, Series, Table
from creepage.core.units import format_quantity
from creepage.methods.fibre.bench import BenchTests, Noise, Sensitivity
from creepage.methods.fibre.design import Design
from creepage.methods.fibre.mandrel import MAIN_INSULATION, MATERIALS
from creepage.report.page import Page

_FREQUENCY = Axis("Frequency", "Hz")
_ZERO_CELSIUS_K = 273.15
_MOST_DESIGNS = 8
_TIE = 0.01


def design_page(designs: Sequence[Design], cautions: Sequence[str]) -> Page:
    """`designs` are best first."""
    best = designs[0]
    mandrel, (low, high) = best.mandrel, (format_quantity(edge, "Hz") for edge in best.band_hz)
    intro = [
        f"{'Best for' if len(designs) > 1 else 'For'} {low} to {high}: {_name(best)}, with "
        f"{mandrel.fibre_length_m:.3g} m of fibre in {mandrel.layers} "
        f"layer{'s' * (mandrel.layers > 1)}. Its response peaks at "
        f"{format_quantity(mandrel.peak_frequency_hz, 'Hz')}."
    ]
    tied = [d.mandrel.radius_m * 1e3 for d in designs if d.merit >= (1 - _TIE) * best.merit]
    if len(tied) > 1:
        intro.append(f"Radii from {min(tied):g} to {max(tied):g} mm are within {_TIE:.0%} of it.")
    intro += [*cautions, "These figures come from a one-mode model; calibrate the built sensor."]
    evidence = (_response_plot(designs), _match_table(), _design_table(designs))
    return Page(title="Sensor design", intro=tuple(intro), evidence=evidence)


def bench_page(tests: BenchTests) -> Page:
    intro = [_about(s.sensor, _sensitivity_text(s)) for s in tests.sensitivity]
    for sensor in dict.fromkeys(line.sensor for line in tests.linearity):
        lines = [line for line in tests.linearity if line.sensor == sensor]
        text = (
            f"Linearity: R² is at least {min(line.r_squared for line in lines):.4f}, and no point "
            f"is further from its line than {max(line.largest_deviation for line in lines):.1%} "
            "of the largest output."
        )
        intro.append(_about(sensor, text))
    intro += [_about(noise.sensor, _noise_text(noise)) for noise in tests.noise]
    evidence = [
        *_sensitivity_evidence(tests.sensitivity),
        *(_linearity_evidence(tests) if tests.linearity else ()),
        *((_noise_plot(tests.noise),) if tests.noise else ()),
    ]
    return Page(
        title="Sensor calibration",
        intro=tuple(intro),
        evidence=tuple(evidence),
        simulated=tests.simulated,
    )


def _name(design: Design) -> str:
    mandrel = design.mandrel
    return (
        f"{mandrel.core.name}, radius {mandrel.radius_m * 1e3:g} mm, "
        f"height {mandrel.height_m * 1e3:g} mm"
    )


def _response_plot(designs: Sequence[Design]) -> Plot:
    band_hz = designs[0].band_hz
    frequencies = np.linspace(0, 2 * band_hz[1], 300)
    by_radius = sorted(designs, key=lambda design: design.mandrel.radius_m)
    shown = dict.fromkeys([designs[0], by_radius[0], by_radius[-1]])
    series = tuple(Series(_name(d), frequencies, d.mandrel.response(frequencies)) for d in shown)
    caption = "The shaded band was asked for."
    caption += " Beside the best are the smallest and the largest radius." * (len(shown) > 1)
    sensitivity = Axis("Sensitivity", "rad/Pa")
    return Plot("Response", _FREQUENCY, sensitivity, series, (band_hz,), caption=caption)


def _design_table(designs: Sequence[Design]) -> Table:
    sizes = (Axis(label, "m") for label in ("Radius", "Height", "Fibre"))
    merits = (Axis(label, "rad/Pa") for label in ("Mean in band", "Merit"))
    rows = tuple(
        (m.core.name, m.radius_m, m.height_m, m.fibre_length_m, m.layers)  # noqa: RUF005
        + (m.peak_frequency_hz, d.mean_sensitivity, d.merit)
        for d in designs[:_MOST_DESIGNS]
        for m in (d.mandrel,)
    )
    columns = (Axis("Material"), *sizes, Axis("Layers"), Axis("Peak", "Hz"), *merits)
    caption = "Merit is the mean sensitivity times the square root of the impedance match."
    return Table("Designs", columns, rows, caption)


def _match_table() -> Table:
    rows = tuple((n, f"{m.transmission_from(MAIN_INSULATION):.2f}") for n, m in MATERIALS.items())
    caption = "The share of the intensity that enters from the main insulation, for shear waves."
    return Table("Impedance match", (Axis("Material"), Axis("Impedance match")), rows, caption)


def _about(sensor: str, text: str) -> str:
    return f"Sensor {sensor}. {text}" if sensor else text


def _decibel_reference(sensitivity: Sensitivity) -> str:
    return "dB re 1 rad/V" if sensitivity.relative else "dB re 1 rad/(m/s)"


def _sensitivity_text(sensitivity: Sensitivity) -> str:
    frequencies_hz, peak_hz = sensitivity.frequencies_hz, sensitivity.peak_frequency_hz
    text = (
        f"Sensitivity is highest at {format_quantity(peak_hz, 'Hz')}, {sensitivity.peak_db:.1f} "
        f"{_decibel_reference(sensitivity)}; its mean is {sensitivity.mean_db:.1f} dB."
    )
    if peak_hz in (frequencies_hz[0], frequencies_hz[-1]):
        text += " That is an end of the sweep, so the true peak may lie beyond it."
    if sensitivity.relative:
        text += " It is relative to the reference, whose own sensitivity was not given."
    return text


def _noise_text(noise: Noise) -> str:
    low, high = (format_quantity(pick(noise.noise_rad), "rad", 3) for pick in (min, max))
    cold, hot = (pick(noise.temperatures_k) - _ZERO_CELSIUS_K for pick in (min, max))
    trend = "shows no trend with temperature"
    if noise.depends_on_temperature:
        verb = "rises" if noise.slope_rad_per_k > 0 else "falls"
        trend = f"{verb} by {format_quantity(abs(noise.slope_rad_per_k), 'rad', 2)} per kelvin"
    return (
        f"Noise is {low} to {high} from {cold:.4g} to {hot:.4g} °C, and {trend} "
        f"(p = {noise.p_value:.2g})."
    )


def _sensitivity_evidence(sweeps: Sequence[Sensitivity]) -> list[Evidence]:
    return [
        Plot(
            "Sensitivity",
            _FREQUENCY,
            Axis("Sensitivity", reference),
            tuple(
                Series(
                    s.sensor, s.frequencies_hz, s.decibels, "line" if s.decibels[1:] else "points"
                )
                for s in sweeps
                if _decibel_reference(s) == reference
            ),
        )
        for reference in dict.fromkeys(map(_decibel_reference, sweeps))
    ]


def _linearity_evidence(tests: BenchTests) -> list[Evidence]:
    series, rows = [], []
    for line in tests.linearity:
        frequency = format_quantity(line.frequency_hz, "Hz") if line.frequency_hz else ""
        name, order = ", ".join(filter(None, (line.sensor, frequency))), np.argsort(line.drives_v)
        series.append(Series(name, np.take(line.drives_v, order), np.take(line.phases_rad, order)))
        fit = (f"{line.r_squared:.4f}", f"{line.largest_deviation:.1%}")
        rows.append((name or "all", line.slope_rad_per_v, *fit))
    columns = (Axis("Test"), Axis("Slope", "rad/V"), Axis("R²"), Axis("Largest deviation"))
    return [
        Plot("Linearity", Axis("Drive", "V"), Axis("Phase", "rad"), tuple(series)),
        Table("Straight-line fits", columns, tuple(rows)),
    ]


def _noise_plot(tests: Sequence[Noise]) -> Plot:
    series = tuple(
        Series(t.sensor, np.subtract(t.temperatures_k, _ZERO_CELSIUS_K), t.noise_rad, "points")
        for t in tests
    )
    noise = Axis("Noise", "rad", limits=(0, 1.2 * max(max(t.noise_rad) for t in tests) or 1))
    return Plot("Noise against temperature", Axis("Temperature", "°C"), noise, series)
