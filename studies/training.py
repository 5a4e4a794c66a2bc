"""Training on real recordings, on meaningless labels, and on input that should be unfamiliar.

Usage: python studies/training.py DATA, where DATA holds acoustic/, discharge-events/ and the rest.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

import creepage
from creepage.learn.training import train

RECIPES = (None, "paper")
OTHER_SENSORS = {
    "acoustic": ("*/*.wav", {}),
    "discharge-events": ("*/*0.txt", {}),
    "discharge-antenna": ("*/*.npy", {}),
    "inclined-plane": ("?c.csv", {"channel": 2}),
}


def main(data):
    for name in ("acoustic", "discharge-events"):
        models = [train(data / name, recipe) for recipe in RECIPES]
        for recipe, model in zip(RECIPES, models, strict=True):
            found = model.card.evaluation
            low, high = found["interval"]
            print(
                f"{name}, {recipe or 'default'} ({model.card.recipe.name}): "
                f"{found['accuracy']:.1%} ({low:.1%} to {high:.1%}) of {len(found['held_out'])}, "
                f"baseline {found['baseline']:.1%}, unfamiliar {found['unfamiliar']:.1%}, "
                f"alone {found['candidates']}"
            )
        strangers(models[0], data, name)
    meaningless_labels()


def strangers(model, data, own):
    """Each is given the model's rate and unit, so that only its content can betray it."""
    random = np.random.default_rng(0)
    level = 10 ** np.median(model.familiarity.state["examples"][:, 0])
    length = 4 * model.card.describing.window
    kinds = {
        "white noise": [random.normal(0, level * k, length) for k in np.geomspace(0.1, 10, 100)],
        "silence": [np.zeros(length)],
    }
    for name, (pattern, reading) in OTHER_SENSORS.items():
        if name != own:
            files = sorted((data / name).glob(pattern))
            signals = [
                np.resize(creepage.read(f, **reading).signal().values, length) for f in files
            ]
            kinds[name] = signals
            kinds[f"{name} at the model's level"] = [x * level / x.std() for x in signals]
    for kind, signals in kinds.items():
        stated = {"rate_hz": model.card.rate_hz or 1, "unit": model.card.unit}
        answers = [model.predict(creepage.Recording.from_arrays(x, **stated)) for x in signals]
        print(f"  {kind}: {sum(not a.familiar for a in answers)} of {len(answers)} unfamiliar")


def meaningless_labels(datasets=20, per_class=10):
    """Every recording has a tone, a colour and a gain of its own, and a label by lot."""
    accuracies, covered = [], 0
    for seed in range(datasets):
        random = np.random.default_rng(seed)
        with tempfile.TemporaryDirectory() as folder:
            for number in range(2 * per_class):
                tone = np.sin(random.uniform(0.1, 2.5) * np.arange(16_000))
                hiss = lfilter([1], [1, random.uniform(-0.9, 0.9)], random.normal(size=16_000))
                path = Path(folder, "ab"[number % 2], f"{number}.npy")
                path.parent.mkdir(exist_ok=True)
                np.save(path, random.uniform(0.5, 2) * (tone + hiss))
            found = train(folder, rate_hz=4000).card.evaluation
        accuracies.append(found["accuracy"])
        covered += found["interval"][0] <= 0.5
    print(
        f"meaningless labels, {datasets} datasets: mean {np.mean(accuracies):.1%}, standard "
        f"deviation {np.std(accuracies):.1%}; the interval reaches down to 50% in {covered}"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
