"""Score the hand forecasters on recordings, as a Markdown table with 95% intervals over hands.

python scripts/evaluate_hands.py wrist-assembly --held-out
python scripts/evaluate_hands.py handover-mocap --fps 120
"""

import argparse
from pathlib import Path

import numpy as np

from foresight_isaac.bench.statistics import mean_interval
from foresight_isaac.core.arrays import Array
from foresight_isaac.recordings.wrists import read_trials
from foresight_isaac.scope.model import Scope
from foresight_isaac.training.hand_scores import score_hands
from foresight_isaac.training.scope_hand import split

COLUMNS = {
    "ade": ("ADE, mm", 1000),
    "fde": ("FDE, mm", 1000),
    "best_mode_ade": ("Best mode's ADE, mm", 1000),
    "nll": ("NLL per step", 1),
    "coverage_90": ("90% coverage, %", 100),
}


def over_hands(values: Array, owners: Array) -> str:
    """The mean of each hand's mean, and its interval's half width."""
    means = [float(values[owners == hand].mean()) for hand in np.unique(owners)]
    interval = mean_interval(means)
    return f"{np.mean(means):.1f}" + (f" ± {np.ptp(interval) / 2:.1f}" if interval else "")


def main() -> None:
    """One table for all windows, and one for those in which the hand had just been moving."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("paths", type=Path, nargs="+", help="CSV files, or folders of them")
    parser.add_argument("--held-out", action="store_true", help="only the trials left for test")
    parser.add_argument("--fps", type=float)
    parser.add_argument("--unit", choices=["m", "cm", "mm"])
    parser.add_argument("--weights", type=Path)
    args = parser.parse_args()
    trials = list(read_trials(args.paths, args.fps, args.unit).values())
    tracks = [track for trial in (split(trials)[2] if args.held_out else trials) for track in trial]
    scores, owners, moving = score_hands(Scope.load("scope-hand", args.weights), tracks)
    for title, chosen in {"All": np.ones_like(moving), "Moving": moving}.items():
        if not chosen.any():
            continue
        print(f"\n{title}: {chosen.sum()} windows of {len(set(owners[chosen]))} hands\n")
        headings = [heading for heading, _ in COLUMNS.values()]
        print("| Forecaster |", " | ".join(headings), "| ADE less holding still's, mm |")
        print("|---" * (len(COLUMNS) + 2) + "|")
        for name, measures in scores.items():
            columns = [scale * measures[key] for key, (_, scale) in COLUMNS.items()]
            columns.append(1000 * (measures["ade"] - scores["hold-still"]["ade"]))
            cells = [over_hands(column[chosen], owners[chosen]) for column in columns]
            print(f"| {name} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
