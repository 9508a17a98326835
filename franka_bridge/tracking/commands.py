"""`franka-bridge track`: its options. The work is imported only when it runs."""

import argparse
from contextlib import closing
from pathlib import Path
from typing import Any

from foresight_isaac.cli.output import report
from franka_bridge.calibration.commands import add_folder_option, verdict
from franka_bridge.calibration.extra import camera_imports
from franka_bridge.tracking.model import install_model, model_path, read_model


def add_parsers(subparsers: Any) -> None:
    """Add `track`."""
    summary = "Track hands with the two webcams, or in two videos. No robot is needed."
    parser = subparsers.add_parser("track", help=summary, description=summary)
    parser.set_defaults(handler=_run)
    add = parser.add_argument
    add("scenario", nargs="?", help="its calibrated solids then block the webcams' view")
    add_folder_option(add)
    add("--videos", nargs=2, type=Path, metavar="FILE", help="in the calibration's order")
    add("--loop", action="store_true", help="repeat the videos")
    add("--seconds", type=float, default=float("inf"), help="stop then (default: at Ctrl-C)")
    add("--preview", action="store_true", help="show both views in a window; q ends it")
    add("--video", type=Path, metavar="FILE", help="write that preview to an .mp4")
    add("--out", type=Path, metavar="FILE", help="write a line of JSON for each pair of frames")
    add("--force", action="store_true", help="replace what --out or --video already holds")
    add("--install-model", action="store_true", help="fetch and check the hand model, and stop")
    add("--wheel", type=Path, metavar="FILE", help="take the model from this MediaPipe wheel")
    add("--json", action="store_true", help="print one JSON value")


def checks(folder: Path) -> list[tuple[str, bool, str]]:
    """Name, verdict and detail of each thing that `doctor` should report."""

    def model() -> str:
        with camera_imports():
            import franka_bridge.tracking.landmarks  # noqa: F401
        read_model()
        return str(model_path())

    def webcams() -> str:
        with camera_imports():
            from franka_bridge.calibration import records
            from franka_bridge.tracking import markers, sources
        rig = records.load(folder, records.Cameras)
        with closing(sources.webcam_frames(rig)) as frames:
            for camera, frame in zip(rig.cameras, next(frames), strict=True):
                if fault := markers.MarkerWatch(camera).fault(frame):
                    raise OSError(fault)
        return "both see their markers in place"

    return [verdict("hand model", model), verdict("webcams", webcams)]


def _run(args: argparse.Namespace) -> int:
    if args.install_model or args.wheel:
        report({"model": str(install_model(args.wheel))}, as_json=args.json)
        return 0
    with camera_imports():
        from franka_bridge.tracking import watch
    return watch.run(args)
