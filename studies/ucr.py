"""Accuracy of the ROCKET family on sets of the UCR archive: `python studies/ucr.py FOLDER`."""

import sys
from pathlib import Path

import numpy as np
from sklearn.linear_model import RidgeClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from creepage.transforms import MiniRocket, MultiRocket, Rocket

PUBLISHED = {
    "PowerCons": (0.940, 0.989, 0.983),
    "ItalyPowerDemand": (0.970, 0.969, 0.968),
    "Lightning2": (0.759, 0.738, 0.689),
}
SEEDS = range(10)


def accuracy(transformer, train, test):
    model = make_pipeline(transformer, StandardScaler(), RidgeClassifierCV(np.logspace(-3, 3, 10)))
    return model.fit(train[:, 1:], train[:, 0]).score(test[:, 1:], test[:, 0])


def main(folder):
    print("| Set | ROCKET | MiniRocket | MultiRocket |\n|---|---|---|---|")
    for name, figures in PUBLISHED.items():
        splits = [np.loadtxt(folder / f"{name}_{split}.tsv") for split in ("TRAIN", "TEST")]
        cells = []
        for kind, published in zip((Rocket, MiniRocket, MultiRocket), figures, strict=True):
            mean = np.mean([accuracy(kind(random_state=seed), *splits) for seed in SEEDS])
            cells.append(f"{mean:.3f} ({published:.3f})")
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
