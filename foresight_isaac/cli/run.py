"""`foresight run`."""

import argparse

from foresight_isaac.bench.sweep import load
from foresight_isaac.cli.output import note, report, working
from foresight_isaac.cli.plumbing import exit_status
from foresight_isaac.control.planners import check_planner, default_planner
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.files import claim
from foresight_isaac.core.messages import Command
from foresight_isaac.sim.headless import RUN_FILES, run_episode


def main(args: argparse.Namespace) -> int:
    """Everything that can be refused is, before the episode starts."""
    if args.view and args.sim == "isaac":
        raise InputError("--view is for runs without Isaac Sim; there, use the extension's window")
    with working():
        scenario = load(args.scenario, args.set, args.sim, note)
        planner = args.planner or default_planner(scenario.settings.kind)
        check_planner(planner, scenario.settings.kind)
        for name in RUN_FILES if args.out else ():
            claim(args.out / name, replace=args.force)
        commands: list[Command] = []
        if args.video:
            from foresight_isaac.bench import video

            video.check_target(args.video, replace=args.force)
        window = None
        if args.view:
            from foresight_isaac.bench.window import Window

            window = Window(f"{scenario.name}  |  {planner}")
        run = run_episode(
            scenario,
            planner,
            args.seed,
            on_command=commands.append if args.video else None,
            sim=args.sim,
            watch=window.watch if window else None,
        )
        if args.out:
            run.save(args.out)
        if window:
            window.finish(run)
        if args.video:
            video.write_video(args.video, run, commands)
    report(run.result.to_json(), as_json=args.json)
    return exit_status(run.result.outcome)
