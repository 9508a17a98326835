"""A small software renderer, so that arm videos work on machines without OpenGL."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.geometry.jit import inner_kernel


class Mesh(NamedTuple):
    """Vertices [V, 3], triangles [F, 3], and a colour [F, 3] from 0 to 1 for each."""

    vertices: Array
    faces: Array
    colours: Array

    @classmethod
    def join(cls, meshes: "list[Mesh]") -> "Mesh":
        """One mesh with all the triangles."""
        starts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)])
        return cls(
            np.vstack([mesh.vertices for mesh in meshes]),
            np.vstack([mesh.faces + start for mesh, start in zip(meshes, starts, strict=False)]),
            np.vstack([mesh.colours for mesh in meshes]),
        )


@dataclass(frozen=True)
class Camera:
    """An upright pinhole camera with `size` (width, height) and `focal` in pixels."""

    eye: Array
    target: Array
    size: tuple[int, int]
    focal: float

    @cached_property
    def axes(self) -> Array:
        """Rows [3, 3]: right, down and forward."""
        forward = (self.target - self.eye) / np.linalg.norm(self.target - self.eye)
        right = np.cross(forward, [0, 0, 1]) / np.hypot(*forward[:2])
        return np.array([right, np.cross(forward, right), forward])

    def project(self, points: Array) -> Array:
        """Column, row and inverse depth [N, 3] of world points [N, 3]."""
        local = (points - self.eye) @ self.axes.T
        _divide_by_depth(local, self.focal, *self.size)
        return local


class Canvas:
    """Colour [H, W, 3] and inverse depth [H, W]."""

    def __init__(self, camera: Camera, background: tuple[int, int, int]) -> None:
        self.camera = camera
        self.pixels = np.full((*camera.size[::-1], 3), background, np.uint8)
        self.nearness = np.zeros(camera.size[::-1], np.float32)
        light = np.array([0.35, -0.75, -0.55]) @ camera.axes
        self._light = light / np.linalg.norm(light)

    def paint(self, mesh: Mesh) -> None:
        """Draw a mesh in world coordinates, lit from above the camera's shoulder."""
        _paint(self.camera.project(mesh.vertices), *mesh, self._light, self.pixels, self.nearness)


@inner_kernel
def _divide_by_depth(points: Array, focal: float, width: int, height: int) -> None:
    for n in range(len(points)):
        points[n, 2] = 1 / max(points[n, 2], 0.05)
        points[n, 0] = points[n, 0] * focal * points[n, 2] + width / 2
        points[n, 1] = points[n, 1] * focal * points[n, 2] + height / 2


@inner_kernel
def _paint(
    projected: Array,
    vertices: Array,
    faces: Array,
    colours: Array,
    light: Array,
    pixels: Array,
    nearness: Array,
) -> None:
    height, width = nearness.shape
    for face in range(len(faces)):
        a, b, c = faces[face, 0], faces[face, 1], faces[face, 2]
        ax, ay = projected[a, 0], projected[a, 1]
        bx, by = projected[b, 0] - ax, projected[b, 1] - ay
        cx, cy = projected[c, 0] - ax, projected[c, 1] - ay
        area = bx * cy - by * cx
        top, bottom = int(ay + min(0, by, cy)) + 1, int(ay + max(0, by, cy)) + 1
        if abs(area) < 1e-9 or top == bottom:
            continue
        shade, depth = -1.0, projected[a, 2]
        to_b, to_c = (projected[b, 2] - depth) / area, (projected[c, 2] - depth) / area
        for row in range(max(top, 0), min(bottom, height)):
            y = row - ay
            left, right = _cut(1e9, -1e9, y, 0.0, 0.0, bx, by)
            left, right = _cut(left, right, y, 0.0, 0.0, cx, cy)
            left, right = _cut(left, right, y, bx, by, cx, cy)
            first, last = max(ax + left - 1e-6, -0.5), min(ax + right + 1e-6, width - 0.5)
            for column in range(math.ceil(first), math.floor(last) + 1):
                x = column - ax
                near = depth + (x * cy - y * cx) * to_b + (y * bx - x * by) * to_c
                if near > nearness[row, column]:
                    if shade < 0:
                        shade = 255 * _brightness(vertices, a, b, c, light, -np.sign(area))
                    nearness[row, column] = near
                    for channel in range(3):
                        pixels[row, column, channel] = shade * colours[face, channel]


@inner_kernel
def _cut(
    left: float, right: float, y: float, x0: float, y0: float, x1: float, y1: float
) -> tuple[float, float]:
    """The span, widened to where the row at `y` crosses an edge, if it does."""
    x, crosses = x0 + (x1 - x0) * (y - y0) / (y1 - y0 + 1e-12), (y0 < y) != (y1 < y)
    return min(left, x if crosses else left), max(right, x if crosses else right)


@inner_kernel
def _brightness(vertices: Array, a: int, b: int, c: int, light: Array, facing: float) -> float:
    squared, lit = 1e-30, 0.0
    for k in range(3):
        i, j = (k + 1) % 3, (k + 2) % 3
        normal = (vertices[b, i] - vertices[a, i]) * (vertices[c, j] - vertices[a, j])
        normal -= (vertices[b, j] - vertices[a, j]) * (vertices[c, i] - vertices[a, i])
        squared, lit = squared + normal * normal, lit + normal * light[k]
    return 0.68 + 0.3 * facing * lit / np.sqrt(squared)
