"""Simulated colour cameras, which see flat pictures placed in the room."""

import functools
from dataclasses import replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from franka_bridge.calibration.board import Board, draw_marker, find_markers
from franka_bridge.calibration.captures import INDEX, Capture, View, write_image
from franka_bridge.calibration.optics import locate, triangulate
from franka_bridge.calibration.poses import from_vector, hand_pose, rigid
from franka_bridge.calibration.records import Cameras, Lens, Marker, PlacedCamera, write_versioned
from tests.vision.depth_rig import (
    HAND_FROM_CAMERA,
    ROBOT,
    SERIAL,
    joints_for,
    looking,
    viewing_joints,
)

WRIST_LENS = Lens(size=(1280, 720), focal=(910, 908), centre=(645, 355))
MIDDLE = np.array([0.45, 0.0, 0.4])
BOX = np.array([[0.2, -0.4, 0.0], [0.9, 0.4, 0.8]])
_HAND_FROM_BOARD = from_vector(np.array([0.05, -0.03, 0.1, -0.12, -0.08, 0.12]))


def webcam(device, eye, focal, distortion):
    lens = Lens(size=(1280, 720), focal=(focal, focal), centre=(632, 368), distortion=distortion)
    return PlacedCamera(device=device, lens=lens, base_from_camera=looking(eye, MIDDLE))


WEBCAMS = (
    webcam("left", [-0.35, 0.5, 0.7], 950, (-0.10, 0.04, 0, 0, 0)),
    webcam("right", [-0.35, -0.5, 0.75], 900, (0.05, -0.02, 0, 0, 0)),
)


def card(image, metres_per_pixel, pose, alpha=None, origin=(0, 0)):
    """A picture whose pixel corner `origin` is at the pose's origin: x right, y down."""
    colour = image if image.ndim == 3 else np.dstack([image] * 3)
    alpha = np.full(image.shape[:2], 255, np.uint8) if alpha is None else alpha
    x, y = 0.5 - np.array(origin)
    plane = np.array([[1, 0, x], [0, 1, y], [0, 0, 0], [0, 0, 1 / metres_per_pixel]])
    return np.dstack([colour, alpha]), pose @ plane


def printed(pattern, width_m, pose):
    sheet = cv2.GaussianBlur(np.pad(pattern, 30, constant_values=255), None, 1) // 5 * 4 + 20
    return card(sheet, width_m / pattern.shape[1], pose, origin=(30, 30))


def board_card(pose, scale=1.0):
    board = Board()
    return printed(board.draw(64), scale * board.squares[0] * board.square_m, pose)


MARKER = printed(draw_marker(48, 180), 0.1, looking([0.7, 0.05, 0.72], [2, 0.05, 0.72]))


@functools.cache
def _undistortion(lens):
    pixels = np.indices(lens.size, np.float32).T.reshape(-1, 1, 2)
    ideal = cv2.undistortPoints(pixels, lens.matrix, np.array(lens.distortion), P=lens.matrix)
    return ideal.reshape(*lens.size[::-1], 2)


@functools.cache
def _wall(size):
    return cv2.resize(np.random.default_rng(0).integers(120, 170, (9, 16, 3), np.uint8), size)


@functools.cache
def _grain(size):
    return np.random.default_rng(1).normal(0, 3, (size[1] + 50, size[0], 3)).astype(np.int8)


def photograph(lens, pose, cards, rng):
    """The cards, back to front, before a mottled wall, with the lens's distortion and grain."""
    image = _wall(lens.size).copy()
    for texture, base_from_pixel in cards:
        homography = lens.matrix @ (np.linalg.inv(pose) @ base_from_pixel)[:3]
        layer = cv2.warpPerspective(texture, homography, lens.size)
        left, top, width, height = cv2.boundingRect(layer[..., 3].copy())
        part = np.s_[top : top + height, left : left + width]
        alpha = layer[part][..., 3:] / np.float32(255)
        image[part] = alpha * layer[part][..., :3] + (1 - alpha) * image[part]
    if any(lens.distortion):
        image = cv2.remap(image, _undistortion(lens), None, 1, borderMode=cv2.BORDER_REPLICATE)
    return cv2.add(image, _grain(lens.size)[rng.integers(50) :][: lens.size[1]], dtype=cv2.CV_8U)


def both_views(cards, rng, cameras=WEBCAMS):
    return [photograph(camera.lens, camera.pose, [MARKER, *cards], rng) for camera in cameras]


@functools.cache
def true_rig():
    """The webcams, perfectly calibrated."""
    cameras = [
        replace(camera, markers=[Marker(id=48, corners=find_markers(image)[48])])
        for camera, image in zip(WEBCAMS, both_views([], np.random.default_rng(0)), strict=True)
    ]
    return Cameras(robot_id=ROBOT, simulated=False, error_m=0.002, cameras=cameras)


def hand_eye_shots(rng, count=10, scale=1.0):
    """Joints and the wrist camera's image of a board on the table."""
    sheet = board_card(rigid(np.diag([1.0, -1, -1]), [0.38, 0.085, 0]), scale)
    for bearing in np.linspace(0, 2 * np.pi, count, endpoint=False):
        eye = [0.5 + 0.17 * np.cos(bearing), 0.17 * np.sin(bearing), rng.uniform(0.3, 0.45)]
        joints = viewing_joints(eye, [0.5, 0, 0], bearing - np.pi + rng.uniform(-0.5, 0.5))
        yield joints, [photograph(WRIST_LENS, hand_pose(joints) @ HAND_FROM_CAMERA, [sheet], rng)]


def webcam_shots(rng, count=14, reach=(0.2, 0.25, 0.12), cameras=WEBCAMS):
    """Joints and both webcams' images of a board in the gripper."""
    for _ in range(count):
        pose = looking(np.array([0.4, 0.1, 0.42]) + rng.uniform(-1, 1, 3) * reach, [9, 0, -2])
        pose[:3, :3] = Rotation.from_rotvec(rng.uniform(-0.35, 0.35, 3)).as_matrix() @ pose[:3, :3]
        joints = joints_for(pose @ np.linalg.inv(_HAND_FROM_BOARD))
        yield joints, both_views([board_card(hand_pose(joints) @ _HAND_FROM_BOARD)], rng, cameras)


def save_capture(folder, kind, shots):
    views = []
    for number, (joints, images) in enumerate(shots, 1):
        names = [f"{number}-{index}.png" for index in range(len(images))]
        for name, image in zip(names, images, strict=True):
            write_image(folder / name, cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))
        views.append(View(joints=joints, files=names))
    devices, lens = ((SERIAL,), WRIST_LENS) if kind == "hand-eye" else (("left", "right"), None)
    capture = Capture(kind=kind, robot_id=ROBOT, devices=devices, lens=lens, views=views)
    write_versioned(folder / INDEX, capture)
    return folder


def worst_triangulation(rig):
    """Metres, over the corners of a 40 cm cube, when the true webcams' pixels go through `rig`."""
    points = MIDDLE + 0.4 * (np.indices((2, 2, 2)).reshape(3, -1).T - 0.5)
    found, _ = triangulate(rig.cameras, *(locate(camera, points)[0] for camera in WEBCAMS))
    return np.linalg.norm(found - points, axis=1).max()
