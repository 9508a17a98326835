"""`foresight import`, for MoveIt's files."""

import argparse
from pathlib import Path
from typing import Any

import tomli_w

from foresight_isaac.cli.output import report, working
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.files import atomic, claim, read_text
from foresight_isaac.core.progress import progress
from foresight_isaac.recordings.moveit import Document, reach_table
from foresight_isaac.recordings.moveit_sets import MAX_MEGABYTES, read_problems
from foresight_isaac.scenario.loading import check_scenario, naming
from foresight_isaac.scenario.reach import ReachLayout
from foresight_isaac.sim.arm_geometry import ArmGeometry
from foresight_isaac.sim.reach_task import check_ends
from foresight_isaac.stage.scenes import build_stage


def main(args: argparse.Namespace) -> int:
    """Write a reach scenario; or for a set of problems, a folder of those that are valid."""
    if args.fps is not None or args.unit is not None:
        raise InputError("--fps and --unit are for recordings; MoveIt's files are in metres")
    if args.request is not None:
        summary = _import_one(args)
    elif args.file.suffix.lower() in (".yaml", ".yml"):
        raise InputError(f"{args.file}: a scene has no start or goal; add --request REQUEST.yaml")
    else:
        summary = _import_set(args)
    report(summary, as_json=args.json)
    return 0


def _import_one(args: argparse.Namespace) -> dict[str, Any]:
    sources = args.file, args.request
    if args.out.resolve() in [path.resolve() for path in sources]:
        raise InputError(f"{args.out}: is the problem itself; name a .toml file")
    with working():
        keys = _checked(*(Document(str(p), read_text(p, MAX_MEGABYTES)) for p in sources))
    _write({args.out: keys}, force=args.force)
    return {"scenario": str(args.out), "obstacles": len(keys["obstacles"])} | keys["robot"]


def _import_set(args: argparse.Namespace) -> dict[str, Any]:
    if args.out.is_file() or args.out.suffix == ".toml":
        raise InputError(f"--out {args.out}: a set of problems needs a folder")
    scenarios, refused = {}, []
    with working():
        for name, problem in progress(list(read_problems(args.file).items()), "Problems"):
            try:
                scenarios[args.out / f"{name}.toml"] = _checked(*problem)
            except InputError as error:
                refused.append(str(error))
    if not scenarios:
        raise InputError(f"{args.file}: every problem was refused. The first: {refused[0]}")
    _write(scenarios, force=args.force)
    return {"folder": str(args.out), "scenarios": len(scenarios), "refused": refused}


def _checked(scene: Document, request: Document) -> dict[str, Any]:
    """The keys, if the start and the goal are within the joint limits and clear by the meshes."""
    keys, path = reach_table(scene, request), Path(request.name)
    layout = check_scenario(path, keys).layout(0)
    assert isinstance(layout, ReachLayout)
    with naming(path):
        check_ends(layout, ArmGeometry(build_stage(layout), layout))
    return {"description": f"MoveIt's {Path(scene.name).name} and {path.name}"} | keys


def _write(scenarios: dict[Path, dict[str, Any]], *, force: bool) -> None:
    """All of them, or none if any would replace a file that differs."""
    contents = {path: tomli_w.dumps(keys).encode() for path, keys in scenarios.items()}
    for path, content in contents.items():
        claim(path, replace=force or (path.is_file() and path.read_bytes() == content))
    for path, content in contents.items():
        with atomic(path) as partial:
            partial.write_bytes(content)
