"""Where the wrist camera is on the hand, from views of a board that stays put."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from foresight_isaac.core.arrays import Array, checked, lengths
from foresight_isaac.core.errors import InputError
from franka_bridge.calibration.board import NoBoardError, board_pose
from franka_bridge.calibration.captures import SavedCapture
from franka_bridge.calibration.outcome import Outcome, millimetres
from franka_bridge.calibration.pictures import residual_bars
from franka_bridge.calibration.poses import (
    from_vector,
    hand_pose,
    is_rigid,
    rigid,
    transform,
    turn_spread,
)
from franka_bridge.calibration.records import HandEye, as_matrix, read_table
from franka_bridge.calibration.webcams import check_size

FEWEST_VIEWS, LEAST_TURN_RAD = 8, np.radians(6)
MAX_SCATTER_M, MAX_UNCERTAINTY_M, MAX_SCALE_ERROR = 0.005, 0.005, 0.015
_WORKING_POINT = np.array([0, 0, 0.4])


@dataclass(frozen=True)
class PosePairs:
    """For each numbered view, `base_from_hand` and `camera_from_board` [N, 4, 4]."""

    numbers: list[int]
    hands: Array
    boards: Array


def find_pairs(saved: SavedCapture) -> PosePairs:
    """Locate the board in each image."""
    boards = []
    for view in saved.views.values():
        image, path = saved.image(view.files[0]), saved.folder / view.files[0]
        check_size(str(path), image, saved.lens.size)
        try:
            boards.append(board_pose(saved.capture.board.find(image), saved.lens))
        except NoBoardError as error:
            raise InputError(f"{path}: {error}") from None
    hands = [hand_pose(view.joints) for view in saved.views.values()]
    return PosePairs(list(saved.views), np.array(hands), np.array(boards))


def read_pairs(paths: dict[int, Path]) -> PosePairs:
    """Poses that the franka-handeye program saved, one JSON file for each view."""
    hands, boards = [], []
    for path in paths.values():
        table = read_table(path)
        try:
            hands.append(hand_pose(checked("joint_pose", table["joint_pose"], 7)))
            vector = np.ravel([table["T_cam_target_rvec"], table["T_cam_target_tvec"]])
            boards.append(from_vector(checked("the board's pose", vector, 6)))
        except KeyError as error:
            raise InputError(f"{path}: {error.args[0]}: missing") from None
        except (TypeError, ValueError) as error:
            raise InputError(f"{path}: {error}") from None
    return PosePairs(list(paths), np.array(hands), np.array(boards))


def solve(hands: Array, boards: Array) -> Array:
    """`hand_from_camera`, by Park and Martin's method."""
    parts = hands[:, :3, :3], hands[:, :3, 3:], boards[:, :3, :3], boards[:, :3, 3:]
    return rigid(*cv2.calibrateHandEye(*map(list, parts), method=cv2.CALIB_HAND_EYE_PARK))


def too_alike(hands: Array, fewest: int) -> list[str]:
    """Why hand poses [N, 4, 4] cannot fix a transform, if they cannot."""
    if len(hands) < fewest:
        return [f"{len(hands)} views are too few; take at least {fewest}"]
    if (spread := turn_spread(hands)) < LEAST_TURN_RAD:
        return [
            f"the hand turned about one axis at most (spread {np.degrees(spread):.1f} degrees, "
            f"{np.degrees(LEAST_TURN_RAD):.0f} needed); tilt it to every side"
        ]
    return []


def calibrate_hand_eye(pairs: PosePairs, robot_id: str, serial: str, simulated: bool) -> Outcome:
    """Fit, and judge the fit by how far the board seems to wander."""
    if problems := too_alike(pairs.hands, FEWEST_VIEWS):
        return Outcome(problems)
    hand_from_camera = solve(pairs.hands, pairs.boards)
    uncertainty = _uncertainty(pairs)
    if not (is_rigid(hand_from_camera) and np.isfinite(uncertainty)):
        return Outcome(["the views fix no transform; take more, tilted to every side"])
    origins = (pairs.hands @ hand_from_camera @ pairs.boards)[:, :3, 3]
    misses = lengths(origins - origins.mean(0))
    scatter = float(np.sqrt(np.mean(misses**2)))
    scale, scale_deviation = _board_scale(pairs, hand_from_camera)
    if abs(scale - 1) > max(MAX_SCALE_ERROR, 3 * scale_deviation) and scale > 0:
        problems.append(
            f"the board seems {100 * scale:.1f}% of its stated size; "
            "measure it, and give --square-mm"
        )
    if scatter > MAX_SCATTER_M:
        problems.append(
            f"the board wanders by {1000 * scatter:.1f} mm (limit {1000 * MAX_SCATTER_M:g}), most "
            f"in view {pairs.numbers[misses.argmax()]}; tighten the board and the camera, "
            "or --skip a bad view"
        )
    elif uncertainty > MAX_UNCERTAINTY_M:
        problems.append(
            f"the result is uncertain by {1000 * uncertainty:.1f} mm "
            f"(limit {1000 * MAX_UNCERTAINTY_M:g}); take more views, tilted further"
        )
    record = HandEye(
        robot_id=robot_id,
        simulated=simulated,
        error_m=min(float(np.hypot(scatter, uncertainty)), 1),
        serial=serial,
        hand_from_camera=as_matrix(hand_from_camera),
    )
    figures = {
        "views": len(misses),
        "camera_in_hand_mm": [millimetres(x) for x in hand_from_camera[:3, 3]],
        "scatter_mm": millimetres(scatter),
        "uncertainty_mm": millimetres(uncertainty),
        "board_scale": round(scale, 4),
    }
    title = "Distance of the board from its mean position, in each view"
    picture = residual_bars(title, dict(zip(pairs.numbers, misses, strict=True)), MAX_SCATTER_M)
    return Outcome(problems, record, figures, picture)


def _uncertainty(pairs: PosePairs) -> float:
    """Jackknife standard error of a point at working distance from the camera."""
    rest = ~np.eye(len(pairs.hands), dtype=bool)
    fits = [solve(pairs.hands[kept], pairs.boards[kept]) for kept in rest]
    points = np.array([transform(fit, _WORKING_POINT) for fit in fits])
    return float(np.sqrt((len(points) - 1) * points.var(0).sum()))


def _board_scale(pairs: PosePairs, hand_from_camera: Array) -> tuple[float, float]:
    """The board's size by the arm's own kinematics over its stated size, and the standard error.

    A shrunken print otherwise passes for a camera that is further forward.
    """
    turns = pairs.hands[:, :3, :3]
    to_board = turns @ hand_from_camera[:3, :3] @ pairs.boards[:, :3, 3:]
    fixed = np.broadcast_to(-np.eye(3), turns.shape)
    system = np.concatenate([to_board, turns, fixed], axis=2).reshape(-1, 7)
    wanted, inverse = -pairs.hands[:, :3, 3].ravel(), np.linalg.pinv(system)
    solution = inverse @ wanted
    noise = np.std(system @ solution - wanted, ddof=7)
    return float(solution[0]), float(noise * np.linalg.norm(inverse[0]))
