"""ETH/UCY, leaving one scene out: train SCOPE on the rest, and score it beside its baselines.

    python scripts/leave_one_out.py FOLDER_OF_ETH_UCY_FILES --out runs/eth-ucy

A fold whose weights are in `--out` is not trained again.
"""

import argparse
from collections import defaultdict
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from foresight_isaac.cli.main import main as foresight
from foresight_isaac.cli.output import table, working
from foresight_isaac.core.results import write_json
from foresight_isaac.forecast.config import ForecasterCfg
from foresight_isaac.forecast.forecasters import make_forecaster
from foresight_isaac.forecast.people_kalman import PeopleKalman
from foresight_isaac.forecast.scope_people import ScopePeople
from foresight_isaac.forecast.tracks import Forecaster
from foresight_isaac.recordings.recording import Recording
from foresight_isaac.recordings.table import read_recording
from foresight_isaac.scope.config import Context
from foresight_isaac.scope.mixture import Mixture
from foresight_isaac.training.evaluation import WindowCfg, evaluate
from foresight_isaac.training.scope import Examples
from foresight_isaac.training.scope_people import windows
from foresight_isaac.training.scoring import METRICS

SCENES = {
    "eth": (["biwi_eth"], 1),
    "hotel": (["biwi_hotel"], 2),
    "univ": (["students001", "students003"], 30),
    "zara1": (["crowds_zara01"], 4),
    "zara2": (["crowds_zara02"], 10),
}
"""Each scene's files, and the stride that leaves some 600 windows for the slow ensemble."""
TRAINING_ONLY = ["crowds_zara03", "uni_examples"]
KALMAN_GRID = list(product([0.1, 0.14, 0.2, 0.28], [0.01, 0.02, 0.03, 0.045]))


class FixedGaussian(ScopePeople):
    """One Gaussian about constant velocity, in each walker's frame, whatever the context."""

    def __init__(self, training: list[Recording]) -> None:
        super().__init__(joint=True)
        examples = Examples.join([windows(one).thinned(2000) for one in training])
        self._fitted = Mixture.fitted(examples.trajectories)

    def mixture(self, context: Context) -> Mixture:
        return Mixture(*(part.repeat(len(context.items), 0) for part in self._fitted))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    args = parser.parse_args()
    names = [name for files, _ in SCENES.values() for name in files] + TRAINING_ONLY
    paths = {name: args.folder / f"{name}.txt" for name in names}
    recordings = {name: read_recording(path) for name, path in paths.items()}
    thinned = {
        scene: ([recordings[name] for name in files], WindowCfg(stride=stride))
        for scene, (files, stride) in SCENES.items()
    }
    scores: dict[str, dict[str, Any]] = defaultdict(dict)
    with working():
        kalman_nll = {
            scene: [evaluate(PeopleKalman(*noise), *test)["nll"] for noise in KALMAN_GRID]
            for scene, test in thinned.items()
        }
        for scene, (files, _) in SCENES.items():
            weights, rest = args.out / f"{scene}.safetensors", [n for n in names if n not in files]
            if not weights.exists():
                data = [str(paths[name]) for name in rest]
                foresight(
                    ["train", "scope-people", "--only-data", "--out", str(weights), "--data", *data]
                )
            elsewhere = np.mean([nll for other, nll in kalman_nll.items() if other != scene], 0)
            rivals: dict[str, Forecaster] = {
                **_variants(weights),
                "kalman": PeopleKalman(*KALMAN_GRID[elsewhere.argmin()]),
                "fixed Gaussian": FixedGaussian([recordings[name] for name in rest]),
            }
            whole = evaluate(rivals["scope"], thinned[scene][0], WindowCfg())
            scores["scope, every window"][scene] = whole
            for name, forecaster in rivals.items():
                scores[name][scene] = evaluate(forecaster, *thinned[scene])
            write_json(args.out / "scores.json", scores)
    table([["", "", *METRICS], *(row for entry in scores.items() for row in _rows(*entry))])


def _variants(weights: Path) -> dict[str, Forecaster]:
    names: Any = "scope", "ensemble", "scope-uncalibrated", "scope-diagonal"
    variants = {name: make_forecaster(name, ForecasterCfg(), weights, joint=True) for name in names}
    three = make_forecaster("scope", ForecasterCfg(modes=3), weights, joint=True)
    return variants | {"scope, 3 modes": three}


def _rows(name: str, scenes: dict[str, Any]) -> list[list[Any]]:
    ends = np.array([[one["intervals"][metric] for metric in METRICS] for one in scenes.values()])
    means, margins = ends.mean(2), np.diff(ends)[..., 0] / 2
    margin = np.linalg.norm(margins, axis=0) / len(scenes)
    overall = [f"{mean:.3f} ± {half:.3f}" for mean, half in zip(means.mean(0), margin, strict=True)]
    rows = [[name, scene, *row] for scene, row in zip(scenes, means.tolist(), strict=True)]
    return [*rows, [name, "mean", *overall]]


if __name__ == "__main__":
    main()
