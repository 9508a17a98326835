"""Whether the scene is still as it was calibrated, from one look with the wrist camera."""

import numpy as np

from foresight_isaac.control.arm.cell import ball
from foresight_isaac.core.arrays import Array
from foresight_isaac.scenario.shelf_layout import ShelfLayout
from franka_bridge.calibration import realsense
from franka_bridge.calibration.records import HandEye
from franka_bridge.calibration.scene import describe, unexplained, wrist_cloud

_FEWEST_RAYS, _LEAST_AGREEMENT, _NOISE_M = 25, 0.8, 0.002


def find_change(layout: ShelfLayout, hand_eye: HandEye, joints: Array, margin_m: float) -> str:
    """What has moved, appeared or cannot be seen; empty if all is as it was."""
    scenario = layout.scenario
    with realsense.WristCamera(realsense.choose_serial(hand_eye.serial)) as camera:
        hand_from_depth = hand_eye.hand_from_camera @ camera.camera_from_depth
        cloud = wrist_cloud(
            camera.depth(), camera.depth_lens, hand_from_depth, joints, scenario.robot.mounts
        )
    solids = [*layout.solids, ball(layout.target, scenario.object.radius)]
    names = [*(solid.name for solid in layout.solids), scenario.object.name]
    ranges = cloud.ranges_to(solids)
    expected = np.where(np.isfinite(ranges.min(0)), ranges.argmin(0), -1)
    unseen, moved = [], []
    for index, (name, solid) in enumerate(zip(names, solids, strict=True)):
        gaps = np.abs(solid.distance(cloud.points[expected == index]))
        if index <= len(scenario.boards):  # Furniture may be out of view, or only just in it.
            gaps = gaps if len(gaps) > len(cloud) / 20 else np.zeros(_FEWEST_RAYS)
        if len(gaps) < _FEWEST_RAYS:
            unseen.append(repr(name))
        elif np.mean(gaps < margin_m + _NOISE_M) < _LEAST_AGREEMENT:
            moved.append(repr(name))
    if unseen:
        return (
            f"the wrist camera cannot see {', '.join(unseen)} to check the scene; "
            "guide the arm until it faces them, from 30 to 60 cm"
        )
    if moved:
        return f"{', '.join(moved)}: moved or hidden since the calibration; run `calibrate scene`"
    return "".join(describe(unexplained(cloud, solids)[1]))
