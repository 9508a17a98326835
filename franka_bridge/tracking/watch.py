"""What `track` does: run the tracker, show or store what it sees, and sum up."""

import argparse
import json
import os
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict
from pathlib import Path

import cv2
import numpy as np

from foresight_isaac.cli.output import note, report, working
from foresight_isaac.core.arrays import Array
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.files import claim
from foresight_isaac.core.messages import Sight
from foresight_isaac.core.solids import Solid
from foresight_isaac.scenario.loading import load_scenario
from franka_bridge.calibration import load_calibrated, records
from franka_bridge.tracking import preview, sources
from franka_bridge.tracking.tracker import Tracker

REACH = np.array([[-0.9, -0.9, 0.0], [0.9, 0.9, 1.2]])
FAULT = 3


def run(args: argparse.Namespace) -> int:
    """Track until the videos, the time or the operator's patience end."""
    _check_options(args)
    rig = records.load(args.calibration, records.Cameras)
    with working(), ExitStack() as stack:
        tracker = stack.enter_context(closing(Tracker(rig, REACH, _solids(args))))
        if args.videos:
            frames = sources.video_frames(rig, args.videos, args.loop)
        else:
            frames = sources.webcam_frames(rig)
        stack.enter_context(closing(frames))
        tally, log, film = _Tally(), None, None
        with suppress(KeyboardInterrupt):
            for pair in frames:
                began = time.monotonic()
                sight = tracker.step(pair, np.empty((0, 4)))
                tally.add(sight, time.monotonic() - began)
                if args.out:
                    log = log or stack.enter_context(args.out.open("w", 1, encoding="utf-8"))
                    print(json.dumps(asdict(sight), default=np.ndarray.tolist), file=log)
                if args.video or args.preview:
                    picture = preview.draw(rig, tracker, pair, sight)
                if args.video:
                    (film := film or _film(args.video, picture, stack))(picture)
                if (args.preview and _show(picture)) or tally.seconds >= args.seconds:
                    break
    shares = tracker.foreground.coverage.round(3).tolist()
    seen_by = dict(zip(("neither", "one", "both"), shares, strict=True))
    report({**tally.summary(), "reach_seen_by": seen_by}, as_json=args.json)
    return FAULT if tally.fault else 0


class _Tally:
    """Counts sights, and describes one each second."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._steps: list[float] = []
        self._first, self.seconds, self.fault = 0.0, -1.0, ""

    def add(self, sight: Sight, step_s: float) -> None:
        self._first = self._first or sight.captured
        before, self.seconds = self.seconds, sight.captured - self._first
        if before // 1 != self.seconds // 1:
            note(f"{self.seconds:5.0f} s  {preview.describe(sight)}")
        self._counts.update(
            with_hand=int(bool(sight.hands)),
            one_view=int(sight.one_view),
            unexplained=int(sight.unexplained),
        )
        self._steps.append(1000 * step_s)
        self.fault = self.fault or sight.fault

    def summary(self) -> dict[str, object]:
        median, slow = np.percentile(self._steps or [0], [50, 99]).round(1).tolist()
        return {
            "frames": len(self._steps),
            **self._counts,
            "step_ms": {"p50": median, "p99": slow},
            "fault": self.fault,
        }


def _solids(args: argparse.Namespace) -> tuple[Solid, ...]:
    if not args.scenario:
        return ()
    scenario = load_scenario(args.scenario)
    return load_calibrated(args.calibration, scenario, robot_id="", simulated=True).layout.solids


def _check_options(args: argparse.Namespace) -> None:
    if not args.seconds > 0:
        raise InputError("--seconds must be above zero")
    if args.loop and not args.videos:
        raise InputError("--loop needs --videos")
    if args.video and args.video.suffix.lower() != ".mp4":
        raise InputError(f"{args.video}: name an .mp4 file")
    # OpenCV aborts the whole process when it cannot open a window.
    if args.preview and not os.environ.get("DISPLAY"):
        raise InputError("--preview needs a display; --video FILE.mp4 writes the same picture")
    for path in filter(None, (args.out, args.video)):
        if path.resolve() in map(Path.resolve, args.videos or ()):
            raise InputError(f"{path}: is one of the videos to track; name another")
        claim(path, replace=args.force)
        path.parent.mkdir(parents=True, exist_ok=True)


def _film(path: Path, like: Array, stack: ExitStack) -> Callable[[Array], None]:
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 30, like.shape[1::-1])
    stack.callback(writer.release)
    return writer.write


def _show(picture: Array) -> bool:
    """Whether the operator asked to stop."""
    cv2.imshow("franka-bridge track", picture)
    return cv2.waitKey(1) in (ord("q"), 27)
