"""`franka-bridge calibrate`: its options. The work is imported only when it runs."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

from foresight_isaac.core.errors import InputError
from franka_bridge.calibration.extra import camera_imports

DEFAULT_FOLDER = Path("calibration")


def add_parsers(subparsers: Any) -> None:
    """Add `calibrate` and the commands under it."""
    summary = "Measure where the wrist camera, the scene and the webcams are."
    calibrate = subparsers.add_parser("calibrate", help=summary, description=summary)
    steps = calibrate.add_subparsers(required=True, metavar="STEP", dest="step")

    def step(name: str, summary: str) -> Callable[..., Any]:
        parser = steps.add_parser(name, help=summary, description=summary)
        parser.set_defaults(handler=_run)
        parser.add_argument("--json", action="store_true", help="print one JSON value")
        return parser.add_argument

    def measurement(name: str, summary: str) -> Callable[..., Any]:
        add = step(name, summary)
        add("--robot", metavar="HOST", help="capture now, while you guide this arm by hand")
        add("--capture", type=Path, metavar="DIR", help="use a saved capture instead")
        add("--skip", type=int, action="append", default=[], metavar="VIEW", help="leave one out")
        add_folder_option(add)
        return add

    def board(add: Callable[..., Any]) -> None:
        add("--square-mm", type=float, metavar="MM", help="a square's side, as you measure it")
        add("--squares", type=_pair, metavar="7x5", help="columns and rows of another board")
        add(
            "--marker-share", type=float, metavar="0.75", help="its marker's side over its square's"
        )
        add("--dictionary", metavar="4X4_50", help="its ArUco dictionary")
        add("--legacy-board", action="store_true", default=None, help="it predates OpenCV 4.6")

    add = step("board", "Write the board and the fixed markers, to print.")
    add("--out", type=Path, default=Path("board.pdf"), metavar="FILE", help="default: board.pdf")
    add("--force", action="store_true", help="replace what --out already holds")

    add = measurement("hand-eye", "Find where the wrist RealSense is on the hand.")
    add("--serial", help="which RealSense, if there are several")
    board(add)

    add = measurement("scene", "Find a scenario's solids and object with the wrist RealSense.")
    add("scenario", nargs="?", default="shelf", help="a built-in name, or a .toml file")

    add = measurement("cameras", "Find both webcams' lenses and poses.")
    add("--webcams", nargs=2, metavar="DEVICE", help="such as those under /dev/v4l/by-path")
    add("--resolution", type=_pair, default=(1280, 720), metavar="1280x720")
    board(add)


def add_folder_option(add: Callable[..., Any]) -> None:
    """Add `--calibration`."""
    summary = f"the folder of calibration files (default: {DEFAULT_FOLDER})"
    add("--calibration", type=Path, default=DEFAULT_FOLDER, metavar="DIR", help=summary)


def checks(folder: Path) -> list[tuple[str, bool, str]]:
    """Name, verdict and detail of each thing that `doctor` should report."""
    from franka_bridge.calibration import records

    def stored(kind: type[records.Record]) -> str:
        record = records.load(folder, kind)
        records.check_belongs(folder, record, record.robot_id)
        if isinstance(record, records.Scene):
            current = records.load(folder, records.HandEye).fingerprint
            if record.hand_eye != current:
                raise InputError(
                    "measured with another hand-eye calibration; run `calibrate scene`"
                )
        return f"robot {record.robot_id!r}, error {1000 * record.error_m:.1f} mm"

    def wrist_camera() -> str:
        with camera_imports():
            from franka_bridge.calibration.realsense import choose_serial
        calibrated = records.path_of(folder, records.HandEye).exists()
        return choose_serial(records.load(folder, records.HandEye).serial if calibrated else None)

    files = [verdict(f"{name} calibration", stored, kind) for kind, name in records.NAMES.items()]
    return [verdict("wrist RealSense", wrist_camera), *files]


def verdict(name: str, check: Callable[..., str], *arguments: object) -> tuple[str, bool, str]:
    """One line for `doctor`, from a check that returns its detail or raises its complaint."""
    try:
        return name, True, check(*arguments)
    except (InputError, OSError) as error:
        return name, False, str(error)


def _pair(text: str) -> tuple[int, int]:
    first, _, second = text.lower().partition("x")
    if not (first.isdecimal() and second.isdecimal()):
        raise argparse.ArgumentTypeError(f"expected two whole numbers joined by x, got {text!r}")
    return int(first), int(second)


def _run(args: argparse.Namespace) -> int:
    with camera_imports():
        from franka_bridge.calibration import steps
    return steps.run(args)
