"""Other people's recordings, in this project's terms."""

import re
from contextlib import closing

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from foresight_isaac.core.solids import Solid
from foresight_isaac.geometry.panda import TCP_Z
from franka_bridge.calibration.clouds import Cloud, cloud_from_depth
from franka_bridge.calibration.fitting import Body
from franka_bridge.calibration.poses import rigid
from franka_bridge.calibration.records import Cameras, Lens, PlacedCamera, read_table
from franka_bridge.calibration.webcams import Frame
from franka_bridge.tracking.landmarks import HandDetector
from franka_bridge.tracking.stereo import PALM
from franka_bridge.tracking.tracker import Tracker
from tests.vision.depth_rig import looking
from tests.vision.webcam_rig import BOX, MIDDLE, WEBCAMS, card, photograph, true_rig

# The stereo video states no unit. This one makes its palm 9 cm from wrist to middle knuckle.
_STEREO_UNIT_M = 0.09 / 2.05


def _numbers(path):
    return np.array(re.findall(r"-?\d+\.\d+(?:e[-+]\d+)?", path.read_text()), float)


def authors_hand_eye(data):
    """`hand_from_camera` as the author of franka-hand-eye found it."""
    result = read_table(data / "franka-hand-eye" / "calibration_result.json")
    return rigid(np.eye(3), [0, 0, TCP_Z]) @ result["T_cam_gripper"]


def stereo_videos(data):
    """The rig of stereo-hand-video, and its two files."""
    folder, cameras = data / "stereo-hand-video", []
    for index in range(2):
        optics, pose = (_numbers(folder / f"{kind}c{index}.dat") for kind in ("", "rot_trans_"))
        lens = Lens(
            size=(720, 720), focal=optics[[0, 4]], centre=optics[[2, 5]], distortion=optics[9:]
        )
        from_world = rigid(pose[:9].reshape(3, 3), _STEREO_UNIT_M * pose[9:12])
        upright = np.diag([1, -1, -1, 1]) @ np.linalg.inv(from_world)
        cameras.append(PlacedCamera(device=str(index), lens=lens, base_from_camera=upright))
    rig = Cameras(robot_id="none", simulated=True, error_m=0.0, cameras=cameras)
    return rig, [folder / f"cam{index}_test.mp4" for index in range(2)]


def shelf_bin_cloud(data):
    """All views of realsense-shelf, in the frame of its bin."""
    folder, clouds = data / "realsense-shelf", []
    numbers = _numbers(folder / "cam.info.txt")
    lens = Lens(size=(640, 480), focal=numbers[[0, 4]], centre=numbers[[2, 5]])
    world_from_bin, *poses = numbers[34:].reshape(-1, 4, 4)
    for view, pose in enumerate(poses):
        coded = cv2.imread(folder / f"frame-{view:06}.depth.png", cv2.IMREAD_ANYDEPTH)
        depth = (coded >> 3 | coded << 13) / 10_000
        clouds.append(cloud_from_depth(depth, lens, np.linalg.inv(world_from_bin) @ pose, view))
    return Cloud.join(clouds)


def shelf_bin_bodies():
    """The bin and its boxes, with sizes and rough poses that a model read off the clouds."""
    walls = (
        Solid(name="left", size=(0.43, 0.01, 0.23), position=(0.215, 0.155, 0.115)),
        Solid(name="right", size=(0.43, 0.01, 0.23), position=(0.215, -0.16, 0.115)),
        Solid(name="back", size=(0.01, 0.31, 0.23), position=(0.435, 0, 0.115)),
    )
    loose = (
        Solid(name="tissue box", size=(0.112, 0.112, 0.127), position=(0.355, 0.025, 0.045)),
        Solid(
            name="left book",
            size=(0.14, 0.012, 0.24),
            position=(0.16, 0.12, 0.1),
            rpy=(-0.25, 0, 0),
        ),
        Solid(
            name="right book",
            size=(0.11, 0.01, 0.18),
            position=(0.11, -0.13, 0.09),
            rpy=(0.2, 0, 0),
        ),
    )
    return [Body("bin", walls), *(Body(solid.name, (solid,)) for solid in loose)]


class PhotographedHand:
    """A photo of an open hand, cut out, at life size. Its palm is model-labelled while flat."""

    def __init__(self, data):
        photo = cv2.imread(data / "hand-photos" / "example_5.jpg")
        self._photo = cv2.resize(photo, (400, 400), interpolation=cv2.INTER_CUBIC)
        skin = self._photo[..., 2].astype(int) - self._photo[..., 0] > 14
        self._alpha = cv2.GaussianBlur(255 * skin.astype(np.uint8), None, 1)
        with closing(
            HandDetector(Lens(size=(400, 400), focal=(999, 999), centre=(200, 200)))
        ) as detector:
            for step in range(5):
                (marks,) = detector.detect(Frame(step, self._photo)).pixels
        self._palm = marks[PALM].mean(0) + 0.5
        self._scale = 0.18 / np.linalg.norm(marks[12] - marks[0])

    def at(self, palm, turn=(0, 0, 0)):
        """A card that faces the webcams, fingers up, unless turned."""
        pose = looking(palm, np.add(palm, [1, 0, -0.3]))
        pose[:3, :3] = Rotation.from_rotvec(turn).as_matrix() @ pose[:3, :3]
        return card(self._photo, self._scale, pose, self._alpha, self._palm)


def rendered_errors(hand, seed, frames, lag_s=0.015):
    """Metres from the tracked palm to the true one, NaN if there is none, as a hand waves.

    It moves at up to about 0.8 m/s, and the second webcam's shutter is `lag_s` late.
    """
    rng = np.random.default_rng(seed)
    phases, rates, errors = rng.uniform(0, 2 * np.pi, 6), rng.uniform(2, 4, 6), []

    def pose(time):
        waves = np.sin(phases + rates * time)
        return MIDDLE + waves[:3] * [0.12, 0.18, 0.1], 0.3 * waves[3:]

    with closing(Tracker(true_rig(), BOX)) as tracker:
        for time in np.arange(frames) / 30:
            pair = [
                Frame(moment, photograph(camera.lens, camera.pose, [hand.at(*pose(moment))], rng))
                for camera, moment in zip(WEBCAMS, (time, time + lag_s), strict=True)
            ]
            hands = tracker.step(pair, None).hands
            errors.append(np.linalg.norm(hands[0].palm - pose(time)[0]) if hands else np.nan)
    return np.array(errors)
