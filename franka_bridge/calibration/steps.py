"""What each `calibrate` command does: capture or load, fit, report, and save if it is good."""

import argparse
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from foresight_isaac.cli.output import note, report, table, working
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.files import claim
from foresight_isaac.scenario.loading import load_scenario
from franka_bridge import arm
from franka_bridge.calibration import guided, hand_eye, realsense, records
from franka_bridge.calibration.board import Board, write_sheets
from franka_bridge.calibration.cameras import calibrate_cameras
from franka_bridge.calibration.captures import INDEX, SavedCapture, open_capture, write_image
from franka_bridge.calibration.declared import declared_layout
from franka_bridge.calibration.outcome import Outcome, millimetres
from franka_bridge.calibration.scene import calibrate_scene, check_equipment

REFUSED = 1


def run(args: argparse.Namespace) -> int:
    """One step, and its exit status."""
    if args.step == "board":
        claim(args.out, replace=args.force)
        write_sheets(args.out)
        report({"file": str(args.out)}, as_json=args.json)
        return 0
    if not (args.robot or args.capture):
        raise InputError(
            "give --robot HOST to capture now, or --capture DIR to use a saved capture"
        )
    claim(args.calibration / f"{args.step}.json", replace=True)
    with working():
        outcome = {"hand-eye": _hand_eye, "scene": _scene, "cameras": _cameras}[args.step](args)
    return _conclude(args, outcome)


def _hand_eye(args: argparse.Namespace) -> Outcome:
    if args.capture and not (args.capture / INDEX).exists():
        return _imported_hand_eye(args)

    def live(robot: guided.WatchedArm, folder: Path) -> None:
        serial = realsense.choose_serial(args.serial)
        guided.capture_hand_eye(robot, folder, serial, _board(args, Board()))

    saved = _obtain(args, live)
    capture, pairs = saved.capture, hand_eye.find_pairs(saved)
    return hand_eye.calibrate_hand_eye(
        pairs, capture.robot_id, capture.devices[0], capture.simulated
    )


def _imported_hand_eye(args: argparse.Namespace) -> Outcome:
    """Those files name no robot or camera, so `--robot` says whose they are."""
    paths = sorted([*args.capture.glob("pose_*.json"), *args.capture.glob("pose_*/data.json")])
    if not paths:
        raise InputError(f"{args.capture}: holds neither {INDEX} nor pose_NN.json files")
    pairs = hand_eye.read_pairs({n: p for n, p in enumerate(paths, 1) if n not in args.skip})
    robot_id = serial = "unknown"
    if args.robot:
        with arm.read_only(args.robot) as robot:
            robot_id, serial = robot.robot_id, realsense.choose_serial(args.serial)
    else:
        note("No arm will accept this result until --robot HOST binds it to one.")
    return hand_eye.calibrate_hand_eye(pairs, robot_id, serial, simulated=False)


def _scene(args: argparse.Namespace) -> Outcome:
    scenario = declared_layout(load_scenario(args.scenario)).scenario
    mounted = records.load(args.calibration, records.HandEye)

    def live(robot: guided.WatchedArm, folder: Path) -> None:
        check_equipment(scenario, mounted, robot.robot_id, mounted.serial)
        guided.capture_scene(robot, folder, realsense.choose_serial(mounted.serial))

    return calibrate_scene(_obtain(args, live), scenario, mounted)


def _cameras(args: argparse.Namespace) -> Outcome:
    if not (args.capture or args.webcams):
        raise InputError("name the two webcams with --webcams; `ls /dev/v4l/by-path` lists them")

    def live(robot: guided.WatchedArm, folder: Path) -> None:
        guided.capture_cameras(robot, folder, args.webcams, args.resolution, _board(args, Board()))

    return calibrate_cameras(_obtain(args, live))


def _obtain(
    args: argparse.Namespace, live: Callable[[guided.WatchedArm, Path], None]
) -> SavedCapture:
    if args.capture and args.robot:
        raise InputError("give --robot or --capture, not both: a capture names its own robot")
    folder = args.capture or records.unused(args.calibration / "captures", args.step)
    if args.robot:
        with arm.read_only(args.robot) as robot:
            live(robot, folder)
    saved = open_capture(folder, args.step, args.skip)
    return replace(saved, capture=replace(saved.capture, board=_board(args, saved.capture.board)))


def _board(args: argparse.Namespace, board: Board) -> Board:
    """The board with whatever the options change."""
    given = {name: value for name, value in vars(args).items() if value is not None}
    return Board(
        squares=given.get("squares", board.squares),
        square_m=given["square_mm"] / 1000 if "square_mm" in given else board.square_m,
        marker_share=given.get("marker_share", board.marker_share),
        dictionary=given.get("dictionary", board.dictionary).upper().removeprefix("DICT_"),
        legacy=given.get("legacy_board", board.legacy),
    )


def _conclude(args: argparse.Namespace, outcome: Outcome) -> int:
    accepted, file, picture = not outcome.problems, None, None
    if accepted and outcome.record:
        file = str(records.save(args.calibration, outcome.record))
    if outcome.picture is not None:
        picture = args.calibration / f"{args.step}{'' if accepted else '-refused'}.png"
        write_image(picture, outcome.picture)
    fields = {
        "accepted": accepted,
        **outcome.figures,
        "error_mm": millimetres(outcome.record.error_m) if accepted and outcome.record else None,
        "file": file,
        "picture": picture and str(picture),
    }
    if args.json:
        fields["problems"] = outcome.problems
    elif bodies := fields.pop("bodies", None):
        table([list(bodies[0]), *(list(body.values()) for body in bodies)])
    report(fields, as_json=args.json)
    for problem in outcome.problems:
        note(f"Refused: {problem}.")
    return 0 if accepted else REFUSED
