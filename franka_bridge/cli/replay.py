"""`franka-bridge replay`."""

import argparse

from foresight_isaac.bench.video import check_target
from foresight_isaac.cli.output import report, working
from franka_bridge.replay import write_replay


def main(args: argparse.Namespace) -> int:
    """The log is only read."""
    with working():
        check_target(args.video, replace=args.force)
        seconds = write_replay(args.folder, args.video)
    report({"video": str(args.video), "time_s": seconds}, as_json=args.json)
    return 0
