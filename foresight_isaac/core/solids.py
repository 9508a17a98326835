"""Rigid obstacles in three dimensions."""

from typing import Literal

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.rotations import rotation_matrix
from foresight_isaac.core.settings import Positive, SettingError, Settings, Vector3


class Solid(Settings):
    """A box, a cylinder along its own z axis, or a sphere, in the robot's base frame."""

    name: str = "obstacle"
    shape: Literal["box", "cylinder", "sphere"] = "box"
    size: tuple[Positive, Positive, Positive]
    """Full extent along the solid's own x, y and z, in metres."""
    position: Vector3
    rpy: Vector3 = (0.0, 0.0, 0.0)
    """Roll, pitch and yaw about the fixed x, y and z axes, in radians."""

    def check(self) -> None:
        if self.shape == "cylinder" and self.size[0] != self.size[1]:
            raise SettingError("size", "a cylinder's size is [diameter, diameter, height]")
        if self.shape == "sphere" and len(set(self.size)) > 1:
            raise SettingError("size", "a sphere's size is its diameter, three times")

    @property
    def rotation(self) -> Array:
        """[3, 3] matrix whose columns are the solid's axes."""
        return rotation_matrix(self.rpy)

    def distance(self, points: Array) -> Array:
        """Signed distance [...] from points [..., 3] to the surface; negative inside."""
        local = np.abs((np.asarray(points) - self.position) @ self.rotation)
        half = np.array(self.size) / 2
        if self.shape == "sphere":
            return np.linalg.norm(local, axis=-1) - half[0]
        if self.shape == "cylinder":
            local = np.stack([np.hypot(local[..., 0], local[..., 1]), local[..., 2]], axis=-1)
            half = half[1:]
        excess = local - half
        return np.linalg.norm(np.maximum(excess, 0), axis=-1) + np.minimum(excess.max(-1), 0)
