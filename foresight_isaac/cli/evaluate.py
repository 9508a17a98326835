"""`foresight evaluate`."""

import argparse
from typing import Any, get_args

from foresight_isaac.cli.output import report, table, working
from foresight_isaac.control.base.config import BaseControlCfg
from foresight_isaac.control.planners import import_plugin
from foresight_isaac.core.errors import InputError, unknown
from foresight_isaac.core.files import claim
from foresight_isaac.forecast.config import ForecasterCfg, ForecasterName
from foresight_isaac.forecast.forecasters import make_forecaster, weights_key
from foresight_isaac.forecast.tracks import Forecaster
from foresight_isaac.recordings.table import read_all
from foresight_isaac.scenario.loading import parse_overrides
from foresight_isaac.training.evaluation import WindowCfg, evaluate
from foresight_isaac.training.scoring import METRICS

_RESPONSE_MODELS = "linres", "residual", "social-force"
_RESPONSE_WINDOWS = {"horizon": 8, "dt": 0.25}


def main(args: argparse.Namespace) -> int:
    """Score one forecaster, and draw its calibration if asked."""
    if args.plot:
        if args.plot.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise InputError(f"{args.plot}: --plot takes a .png, .svg or .pdf file")
        claim(args.plot, replace=args.force)
    with working():
        options = {name: getattr(args, name) for name in ("horizon", "dt", "stride", "robot_speed")}
        given = {name: value for name, value in options.items() if value is not None}
        defaults = _RESPONSE_WINDOWS if args.forecaster in _RESPONSE_MODELS else {}
        windows = WindowCfg.from_table(defaults | given)
        forecaster = _forecaster(args, windows)
        recordings = read_all(args.recordings, args.fps, args.unit, args.columns)
        scores = evaluate(forecaster, recordings, windows)
        if args.plot:
            from foresight_isaac.bench.calibration_plot import plot_calibration

            plot_calibration(args.plot, args.forecaster, scores)
    if args.json:
        heading = {"forecaster": args.forecaster, "horizon": windows.horizon, "dt": windows.dt}
        report(heading | scores, as_json=True)
    else:
        _print(scores)
    return 0


def _forecaster(args: argparse.Namespace, windows: WindowCfg) -> Forecaster:
    name, cfg = args.forecaster, ForecasterCfg.from_table(parse_overrides(args.set))
    if ":" not in name and name not in get_args(ForecasterName):
        raise InputError(unknown("forecaster", name, [*get_args(ForecasterName), "module:name"]))
    if args.weights and (":" in name or not weights_key(name)):
        raise InputError(f"--weights: {name} takes none")
    if ":" in name:
        return import_plugin(name)(BaseControlCfg())
    return make_forecaster(name, cfg, args.weights, True, (windows.dt, windows.horizon))


def _print(scores: dict[str, Any]) -> None:
    rows = [*scores["scenes"].items(), ("mean", scores)]
    columns = ("windows", *METRICS)
    margins = [
        None if ends is None else ends[1] - sum(ends) / 2 for ends in scores["intervals"].values()
    ]
    table(
        [
            ["scene", *columns],
            *([name, *(figures[column] for column in columns)] for name, figures in rows),
            ["± (95%)", "", *margins],
        ]
    )
