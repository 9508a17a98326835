"""`franka-bridge replay`."""

import argparse

from foresight_isaac.cli.output import report, working
from franka_bridge.replay import write_replay


def main(args: argparse.Namespace) -> int:
    """The log is only read."""
    with working():
        seconds = write_replay(args.folder, args.video)
    report({"video": str(args.video), "time_s": seconds}, as_json=args.json)
    return 0
