"""Between pixels and points."""

import cv2
import numpy as np

from foresight_isaac.core.arrays import Array, lengths
from franka_bridge.calibration.poses import transform
from franka_bridge.calibration.records import Lens, PlacedCamera


def project(lens: Lens, points: Array) -> Array:
    """Pixels [N, 2] of points [N, 3] in front of the camera, in its frame."""
    if not len(points):
        return np.empty((0, 2))
    still, distortion = np.zeros(3), np.array(lens.distortion)
    points = np.ascontiguousarray(points, np.float64)
    return cv2.projectPoints(points, still, still, lens.matrix, distortion)[0].reshape(-1, 2)


def unproject(lens: Lens, pixels: Array) -> Array:
    """Points [N, 3] at unit depth, in the camera's frame, of pixels [N, 2]."""
    pixels = np.ascontiguousarray(pixels, np.float64).reshape(-1, 1, 2)
    flat = cv2.undistortPoints(pixels, lens.matrix, np.array(lens.distortion)).reshape(-1, 2)
    return np.column_stack([flat, np.ones(len(flat))])


def rays(camera: PlacedCamera, pixels: Array) -> Array:
    """Unit directions [N, 3] in the base frame, of pixels [N, 2]."""
    directions = unproject(camera.lens, pixels) @ camera.pose[:3, :3].T
    return directions / lengths(directions)[:, None]


def locate(camera: PlacedCamera, points: Array) -> tuple[Array, Array]:
    """Pixels [N, 2] of points [N, 3] in the base frame, and whether each is in the picture [N]."""
    local, lens = transform(np.linalg.inv(camera.pose), points), camera.lens
    pixels = project(lens, local)
    # Far off the axis, the distortion polynomial folds points back into the picture.
    ahead = np.abs(local[:, :2]) * lens.focal < 0.75 * local[:, 2:] * lens.size
    return pixels, np.all(ahead & (pixels >= 0) & (pixels < lens.size), axis=1)


def triangulate(
    cameras: tuple[PlacedCamera, PlacedCamera], first: Array, second: Array
) -> tuple[Array, Array]:
    """Points [N, 3] seen at pixels [N, 2] in each view, and metres [N] by which the rays miss."""
    a, b = rays(cameras[0], first), rays(cameras[1], second)
    eye_a, eye_b = (camera.pose[:3, 3] for camera in cameras)
    cosine, on_a, on_b = (a * b).sum(1), a @ (eye_b - eye_a), b @ (eye_b - eye_a)
    sine_squared = np.maximum(1 - cosine**2, 1e-12)
    range_a = np.maximum((on_a - cosine * on_b) / sine_squared, 0)
    range_b = np.maximum((cosine * on_a - on_b) / sine_squared, 0)
    near_a, near_b = eye_a + range_a[:, None] * a, eye_b + range_b[:, None] * b
    return (near_a + near_b) / 2, lengths(near_a - near_b)
