"""Rigid transforms [4, 4]. `a_from_b` takes a point in frame b to frame a."""

from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.robots import MountCfg
from foresight_isaac.core.solids import Solid
from foresight_isaac.geometry.panda import HAND, OPEN_WIDTH, link_frames
from foresight_isaac.geometry.spheres import panda_body


def rigid(rotation: Array, translation: Array) -> Array:
    """From a matrix [3, 3] and a vector [3]."""
    return np.vstack([np.column_stack([rotation, np.ravel(translation)]), [0, 0, 0, 1]])


def is_rigid(pose: Array) -> bool:
    """Whether it only turns and shifts. A solver given nonsense may return a mirror, or NaN."""
    rotation = pose[:3, :3]
    whole = np.isfinite(pose).all() and np.allclose(pose[3], [0, 0, 0, 1])
    orthogonal = whole and np.allclose(rotation @ rotation.T, np.eye(3), atol=1e-4)
    return bool(orthogonal and np.linalg.det(rotation) > 0)


def from_vector(vector: Array) -> Array:
    """From [6]: a rotation vector, then a translation."""
    return rigid(Rotation.from_rotvec(vector[:3]).as_matrix(), vector[3:])


def to_vector(pose: Array) -> Array:
    """The inverse of `from_vector`."""
    return np.concatenate([Rotation.from_matrix(pose[:3, :3]).as_rotvec(), pose[:3, 3]])


def transform(pose: Array, points: Array) -> Array:
    """Points [..., 3] in the pose's outer frame."""
    return points @ pose[:3, :3].T + pose[:3, 3]


def pose_of(solid: Solid) -> Array:
    """`base_from_solid`."""
    return rigid(solid.rotation, np.array(solid.position))


def displaced(solid: Solid, motion: Array) -> Solid:
    """The solid after a rigid motion of the base frame."""
    pose = motion @ pose_of(solid)
    rpy = Rotation.from_matrix(pose[:3, :3]).as_euler("xyz", suppress_warnings=True)
    return replace(solid, position=pose[:3, 3].tolist(), rpy=rpy.tolist())


def hand_pose(joints: Array | tuple[float, ...]) -> Array:
    """`base_from_hand` for joints [7], where the hand's frame is `panda_hand`."""
    return np.vstack([link_frames(np.array(joints, np.float64))[HAND], [0, 0, 0, 1]])


def arm_spheres(joints: Array, mounts: tuple[MountCfg, ...], width: float = OPEN_WIDTH) -> Array:
    """Centres in the base frame and radii [S, 4] that cover the arm."""
    body, frames = panda_body(mounts, round(width, 2)), link_frames(np.array(joints, np.float64))
    parts = [(frames[link], body.leaves(tree)) for tree, link in enumerate(body.trees[:, 0])]
    return np.vstack([np.hstack([transform(frame, s[:, :3]), s[:, 3:]]) for frame, s in parts])


def turn_spread(poses: Array) -> float:
    """Radians by which poses [N, 4, 4] typically swing the axis that they swing least.

    Turns about one axis alone give zero: they say nothing of an offset along it.
    """
    rotations = poses[:, :3, :3]
    deviations = (rotations - rotations.mean(0)).reshape(-1, 3)
    return float(np.linalg.svd(deviations, compute_uv=False)[-1] / np.sqrt(len(poses)))
