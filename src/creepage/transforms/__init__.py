"""Window features, the ROCKET family and the mode decompositions. Arrays in, arrays out."""

from creepage.transforms.decomposition import Decomposition
from creepage.transforms.empirical_modes import ceemdan, emd
from creepage.transforms.empirical_wavelets import ewt
from creepage.transforms.features import FEATURE_GROUPS, FEATURE_NAMES, window_features
from creepage.transforms.minirocket import MiniRocket, MultiRocket
from creepage.transforms.rocket import Rocket
from creepage.transforms.variational_modes import vmd

__all__ = [
    "FEATURE_GROUPS",
    "FEATURE_NAMES",
    "Decomposition",
    "MiniRocket",
    "MultiRocket",
    "Rocket",
    "ceemdan",
    "emd",
    "ewt",
    "vmd",
    "window_features",
]
