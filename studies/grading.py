"""The grades of fleets that did not shape the rules: `python studies/grading.py`."""

import first_fleets
import pandas as pd
import second_fleets
import third_fleets

from creepage import assess_table

SETS = (first_fleets, second_fleets, third_fleets)
SEEDS = {"arresters": 10, "stators": 20, "monitors": 80}


def graded(make, seed):
    readings, truth = make(seed)
    grades = {a.asset: str(a.grade or "-") for a in assess_table(readings).assessments}
    return truth.assign(grade=truth.asset.map(grades))


def main():
    parts = {
        (number, name): pd.concat(graded(getattr(made, name), seed) for seed in range(seeds))
        for name, seeds in SEEDS.items()
        for number, made in enumerate(SETS, 1)
    }
    fleets = {f"{name}, set {number}": fleet for (number, name), fleet in parts.items()}
    print("| Fleet | Plain faults | A | C or worse | Sound | C or worse | A, with a history |")
    print("|---" * 7 + "|")
    for name, fleet in (fleets | {"all": pd.concat(fleets.values())}).items():
        plain, sound = fleet[(fleet.state == "plain") & fleet.usable], fleet[fleet.state == "sound"]
        known = sound[sound.usable & (sound.visits > 1)]
        print(
            f"| {name} | {len(plain):,} | {(plain.grade == 'A').sum()} "
            f"| {(plain.grade >= 'C').mean():.1%} | {len(sound):,} "
            f"| {(sound.grade >= 'C').mean():.2%} | {(known.grade == 'A').mean():.1%} |"
        )


if __name__ == "__main__":
    main()
