"""`foresight calibrate`."""

import argparse
import shlex

from foresight_isaac.cli.output import report, working
from foresight_isaac.core.files import claim
from foresight_isaac.core.weights import read_weights, write_weights
from foresight_isaac.recordings.table import read_all
from foresight_isaac.scope.model import Scope
from foresight_isaac.training.recalibration import recalibrate

_MODEL = "scope-people"


def main(args: argparse.Namespace) -> int:
    """Store the people's model again, with tubes as wide as the recordings need."""
    claim(args.out, replace=args.force)
    header, model = read_weights(_MODEL, args.weights)[0], Scope.load(_MODEL, args.weights)
    with working():
        figures = recalibrate(model, read_all(args.recordings, args.fps, args.unit, args.columns))
    names = shlex.join(path.name for path in args.recordings)
    history = {k: v for k, v in header.items() if k in ("command", "threads", "held_out")}
    history["calibration"] = {"recordings": names} | figures
    write_weights(args.out, _MODEL, model.cfg, model.tensors, history)
    report({"weights": str(args.out)} | figures, as_json=args.json)
    return 0
