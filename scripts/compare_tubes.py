"""Likelihood of the Y-corridor's people under SCOPE, its ablations and the baselines (D.2).

python scripts/compare_tubes.py --seeds 1000:1020 [--weights OTHER_HEAD.safetensors ...]
"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import Any

from foresight_isaac.cli.output import table, working
from foresight_isaac.cli.plumbing import add_seeds
from foresight_isaac.forecast.config import ForecasterCfg
from foresight_isaac.forecast.forecasters import make_forecaster
from foresight_isaac.scenario.crowd_layout import CrowdLayout
from foresight_isaac.scenario.loading import load_scenario
from foresight_isaac.training.evaluation import WindowCfg, evaluate
from foresight_isaac.training.scope_people import simulate

DENSITIES = 3, 6, 9, 12
RIVALS: dict[str, tuple[Any, dict[str, Any]]] = {
    "scope": ("scope", {}),
    "3 modes": ("scope", {"modes": 3}),
    "uncalibrated": ("scope-uncalibrated", {}),
    "diagonal": ("scope-diagonal", {}),
    **{f"ensemble {count}": ("ensemble", {"samples": count}) for count in (64, 128, 256)},
    "kalman": ("kalman", {}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_seeds(parser.add_argument)
    parser.add_argument("--weights", type=Path, nargs="*", default=[], help="SCOPE models to add")
    args = parser.parse_args()
    forecasters = {
        label: make_forecaster(name, ForecasterCfg(**options), joint=True)
        for label, (name, options) in RIVALS.items()
    } | {path.stem: make_forecaster("scope", ForecasterCfg(), path, True) for path in args.weights}
    rows: list[list[Any]] = [["people", "", "windows", "ade", "min_ade", "nll", "±", "coverage_90"]]
    with working():
        for people in DENSITIES:
            scenario, crowds = load_scenario(f"y-corridor-{people}"), []
            for seed in args.seeds:
                layout = scenario.layout(seed)
                assert isinstance(layout, CrowdLayout)
                crowds.append(replace(simulate(layout), scene="y-corridor"))
            for label, forecaster in forecasters.items():
                scores = evaluate(forecaster, crowds, WindowCfg(stride=2 * people))
                margin = scores["intervals"]["nll"][1] - scores["nll"]
                figures = [scores[name] for name in ("windows", "ade", "min_ade", "nll")]
                rows.append([people, label, *figures, margin, scores["coverage_90"]])
    table(rows)


if __name__ == "__main__":
    main()
