"""What keeps an arrester's current from being graded, or from being called normal."""

from creepage.core.finding import Obstacle
from creepage.core.units import format_quantity
from creepage.dsp.quality import CheckedSignal
from creepage.methods.arrester.correction import Correction
from creepage.methods.arrester.cycle import MeanCycle
from creepage.methods.arrester.separation import Separation

_LEAKAGE_RANGE_A = (10e-6, 0.2)
_INDUCED_UNDER_A = 30e-6
_MOST_COUPLING_DEG = 3.0
_STEADY_VARIATION = 0.2
_SUSPECT_UNDER_DEG = 65.0
_CHECK_REFERENCE = "Check that the voltage is this phase's, to earth, or pass --voltage-lag."


def obstacle(cycle: MeanCycle, parts: Separation, voltage: CheckedSignal | None) -> Obstacle | None:
    """Why the current says nothing about the arrester."""
    total_a = abs(cycle.current[1])
    if not _LEAKAGE_RANGE_A[0] <= total_a <= _LEAKAGE_RANGE_A[1]:
        return Obstacle(
            f"{format_quantity(total_a, 'A', 3)} is not the leakage of an energised arrester.",
            "Check the channel, the earth lead, --unit and --scale.",
        )
    if parts.angle_deg is not None and parts.resistive is None:
        reason = f"An arrester's current leads by 0 to 90°, not {parts.angle_deg:.0f}°."
        if abs(parts.angle_deg + 100) <= 20:
            return Obstacle(reason, "A probe seems reversed: turn it round, or pass --scale -1.")
        return Obstacle(reason, _CHECK_REFERENCE)
    if voltage and voltage.flags.keys() & {"stuck", "clipped"}:
        reason = "The voltage is clipped or stuck in part, so it is no reference."
        return Obstacle(reason, "Check the voltage probe and its range, and record again.")
    if voltage and cycle.beside_variation > _STEADY_VARIATION:
        return Obstacle(
            f"The voltage varies by {cycle.beside_variation:.0%}, and even sound blocks conduct "
            "above their operating voltage.",
            "Record at the steady operating voltage, or cut that part out of the record.",
        )
    return None


def doubt(cycle: MeanCycle, parts: Separation) -> Obstacle | None:
    """Why a small resistive current does not show a sound arrester."""
    if parts.angle_deg is None:
        return Obstacle(
            "Without the voltage only the third harmonic is seen. "
            "It shows ageing, but not a linear loss such as moisture.",
            "Record the voltage too, or follow this arrester's readings over time with assess.",
        )
    if abs(cycle.current[1]) < _INDUCED_UNDER_A:
        reason = "So small a current may be what live neighbours induce in a dead bay."
        return Obstacle(reason, "Check that the arrester is energised, and --unit and --scale.")
    if parts.angle_deg > 90 + _MOST_COUPLING_DEG:
        reason = "The current leads by more than coupling between phases explains."
        return Obstacle(reason, _CHECK_REFERENCE)
    if cycle.variation > _STEADY_VARIATION:
        reason = "The current is not steady, so its mean cycle can hide a loss."
        return Obstacle(reason, "Record again at a steady voltage, with the housing dry.")
    return None


def warnings(cycle: MeanCycle, parts: Separation, correction: Correction) -> dict[str, str]:
    flags = {}
    if not parts.compensated:
        flags["uncompensated"] = (
            "Each 1% of third harmonic in the supply adds 3% of the total current to this one, "
            "as much as a healthy arrester has. --voltage or --probe removes it."
        )
    if parts.resistive is not None and parts.angle_deg is not None:
        if parts.angle_deg > 90.1:
            flags["negative_resistive"] = (
                "The resistive current reads negative, as coupling from the other phases can make "
                "it. Compare it with this arrester's own earlier readings."
            )
        elif parts.angle_deg < _SUSPECT_UNDER_DEG:
            flags["check_reference"] = (
                "A wet housing, or a voltage taken between lines or from another phase, "
                "gives such an angle too."
            )
    if cycle.variation > _STEADY_VARIATION:
        flags["unsteady"] = f"The current varies by {cycle.variation:.0%}; values are its mean."
    if correction.factor is None:
        flags["uncorrected"] = "The values are uncorrected for temperature and voltage."
    return flags
