"""Variational mode decomposition: Dragomiretskiy and Zosso (2014)."""

import numpy as np
from numpy.typing import ArrayLike

from creepage.core.compiled import kernel
from creepage.core.errors import UsageError
from creepage.transforms.bands import Array, split_spectrum
from creepage.transforms.inputs import require_count


def vmd(
    x: ArrayLike,
    modes: int = 5,
    alpha: float = 2000,
    *,
    tolerance: float = 1e-7,
    iterations: int = 500,
    n_jobs: int = 1,
) -> Array:
    """(..., samples) to (..., modes + 1, samples): the slowest mode first, and the residue last.

    A mode's filter is 1 / (1 + alpha d²) at d cycles per sample from its centre, as in the authors'
    program; their paper writes 2 alpha. Centres start evenly spread. There is no dual ascent, so
    noise stays in the residue. It stops once the summed relative change is under `tolerance`.
    """
    if not 0 < alpha < np.inf:
        raise UsageError(f"alpha must be above zero, not {alpha}.")
    limits = (float(tolerance), require_count("iterations", iterations))
    return split_spectrum(
        x, modes, lambda _, spectra, bands: _solve(spectra, float(alpha), *limits, bands), n_jobs
    )


@kernel()
def _solve(spectra: Array, alpha: float, tolerance: float, iterations: int, bands: Array) -> None:
    rows, modes, samples = bands.shape
    frequencies = np.arange(samples) / (2 * samples)
    centres = np.empty(modes)
    for row in range(rows):
        for k in range(modes):
            centres[k] = 0.5 * k / modes
        for _ in range(iterations):
            change = 0.0
            for k in range(modes):
                moved, power, moment = _update(
                    spectra[row], bands[row, k], frequencies, centres[k], alpha
                )
                if power > 0:
                    centres[k] = moment / power
                    change += moved / power
            if change < tolerance:
                break
        for k in range(modes - 1):
            slowest = k + np.argmin(centres[k:])
            centres[slowest] = centres[k]
            for i in range(samples):
                bands[row, k, i], bands[row, slowest, i] = bands[row, slowest, i], bands[row, k, i]


# The sums may be taken in any order, which lets them use vector lanes.
@kernel(fastmath={"reassoc", "contract", "nsz"})
def _update(
    unexplained: Array, band: Array, frequencies: Array, centre: float, alpha: float
) -> tuple[float, float, float]:
    """Filter what the other modes leave. Gives the mode's change, power and first moment."""
    moved = power = moment = 0.0
    for i in range(len(band)):
        offered = unexplained[i] + band[i]
        taken = offered / (1 + alpha * (frequencies[i] - centre) ** 2)
        moved += (taken - band[i]) ** 2
        power += taken * taken
        moment += taken * taken * frequencies[i]
        unexplained[i], band[i] = offered - taken, taken
    return moved, power, moment
