"""A decomposition as a step of a scikit-learn pipeline."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags

from creepage.core.errors import InputError, UsageError
from creepage.transforms.empirical_modes import ceemdan, emd
from creepage.transforms.empirical_wavelets import ewt
from creepage.transforms.variational_modes import vmd


class Decomposition(TransformerMixin, BaseEstimator):
    """Decomposes each channel of each window alone, and learns nothing from fitting.

    The modes and the residue become channels: (windows, channels * (modes + 1), samples). With
    `keep`, the rows of those numbers are summed instead, and the shape stays as it was.
    """

    def __init__(
        self,
        method: str = "ewt",
        modes: int = 5,
        keep: Sequence[int] | None = None,
        trials: int = 100,
        alpha: float = 2000,
        seed: int = 0,
        n_jobs: int = 1,
    ) -> None:
        self.method = method
        self.modes = modes
        self.keep = keep
        self.trials = trials
        self.alpha = alpha
        self.seed = seed
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        return self

    def transform(self, X: ArrayLike) -> NDArray[np.float64]:
        methods: dict[str, tuple[Any, dict[str, Any]]] = {
            "emd": (emd, {}),
            "ceemdan": (ceemdan, {"trials": self.trials, "seed": self.seed}),
            "ewt": (ewt, {}),
            "vmd": (vmd, {"alpha": self.alpha}),
        }
        if self.method not in methods:
            raise UsageError(f'The decomposition "{self.method}" is none of {", ".join(methods)}.')
        if self.keep is not None and not (set() < set(self.keep) <= set(range(self.modes + 1))):
            raise UsageError(f"keep must list rows from 0 to {self.modes}, not {self.keep}.")
        decompose, settings = methods[self.method]
        rows: NDArray[np.float64] = decompose(X, modes=self.modes, n_jobs=self.n_jobs, **settings)
        if rows.ndim not in (3, 4):
            raise InputError(f"X must be (windows, [channels,] samples), not {np.shape(X)}.")
        if self.keep is not None:
            return rows[..., list(self.keep), :].sum(axis=-2)
        return rows.reshape(len(rows), -1, rows.shape[-1])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        return tags
