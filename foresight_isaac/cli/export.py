"""`foresight export`."""

import argparse
from pathlib import Path
from zipfile import BadZipFile

from foresight_isaac.bench.sweep import load
from foresight_isaac.cli.output import note, report, working
from foresight_isaac.core.errors import InputError, unknown
from foresight_isaac.core.files import atomic, claim
from foresight_isaac.core.results import Trace, load_run
from foresight_isaac.scenario.catalogue import built_in
from foresight_isaac.scenario.loading import Layout
from foresight_isaac.scenario.saving import load_beside_run
from foresight_isaac.stage.animation import animate
from foresight_isaac.stage.looks import dressed_stage

_SUFFIXES = (".usda", ".usdc", ".usd")


def main(args: argparse.Namespace) -> int:
    """Write one flattened layer, which refers to no other."""
    out, trace = args.out, None
    if out.suffix not in _SUFFIXES:
        raise InputError(f"--out {out}: {unknown('suffix', out.suffix, _SUFFIXES)}")
    claim(out, replace=args.force)
    with working():
        if args.source not in built_in() and Path(args.source).is_dir():
            layout, trace = _finished_run(args)
        else:
            layout = load(args.source, args.set, args.sim, note).layout(args.seed or 0)
        stage = dressed_stage(layout)
        if out.resolve() in {Path(layer.realPath).resolve() for layer in stage.GetUsedLayers()}:
            raise InputError(f"--out {out}: the scene is made from that file; name another")
        if trace is not None:
            animate(stage, layout, trace)
    with atomic(out) as partial:
        stage.Export(str(partial), addSourceFileComment=False)
    duration = None if trace is None else float(trace["t"][-1])
    report({"stage": str(out), "animated_s": duration}, as_json=args.json)
    return 0


def _finished_run(args: argparse.Namespace) -> tuple[Layout, Trace]:
    folder = Path(args.source)
    if args.set or args.seed is not None:
        raise InputError(f"{folder}: a run has its own seed and settings; drop --seed and --set")
    scenario = load_beside_run(folder)
    try:
        result, trace = load_run(folder)
        seed = result["seed"]
    except (OSError, ValueError, KeyError, EOFError, BadZipFile) as error:
        raise InputError(f"{folder}: not a complete run ({error})") from None
    if result.get("rearranged"):
        raise InputError(f"{folder}: things were dragged in this run, and that is not recorded")
    return scenario.layout(seed), trace
