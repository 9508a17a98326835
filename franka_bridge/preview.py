"""A picture of what the arm is about to do. It needs no display, USD or MuJoCo."""

import itertools
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.spatial import ConvexHull

from foresight_isaac.control.arm.limiter import Limiter
from foresight_isaac.core.arrays import Array
from foresight_isaac.core.files import atomic
from foresight_isaac.geometry.panda import tool_point
from foresight_isaac.geometry.polyline import arclength, interpolate
from foresight_isaac.scenario.shelf_layout import ShelfLayout

_PANEL_PX, _BORDER_PX, _OVERSAMPLE = 1200, 90, 2
_VIEWS = {"From above: x right, y up": [0, 1], "From the side: x right, z up": [0, 2]}
_PHASE_COLOURS = ((28, 104, 214), (236, 128, 36), (40, 150, 90))
_ARM, _SWEPT = (130, 136, 148), (208, 224, 246)
_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))


def save_preview(file: Path, layout: ShelfLayout, workspace: Array, paths: dict[str, Array]) -> str:
    """Draw the joint paths [L, 7] in the scene, and describe them in a few lines."""
    limiter, lines = Limiter(layout.scenario.robot, workspace), []
    paths = {phase: _resampled(path) for phase, path in paths.items()}
    tools = {phase: tool_point(path) for phase, path in paths.items()}
    image = Image.new("RGB", (len(_VIEWS) * _PANEL_PX, _PANEL_PX), "white")
    for index, (title, axes) in enumerate(_VIEWS.items()):
        panel = _Panel(image, index * _PANEL_PX, axes, workspace)
        panel.text(0, title, (0, 0, 0))
        panel.outline(workspace.mean(0) + _CORNERS * np.ptp(workspace, axis=0), None, (200, 40, 40))
        for pose in itertools.chain(*paths.values()):
            panel.discs(limiter.centres(pose), limiter.radii, _SWEPT)
        for solid in layout.solids:
            corners = (_CORNERS * solid.size) @ solid.rotation.T + solid.position
            panel.outline(corners, (150, 120, 80, 30), (120, 96, 64))
        for path in list(paths.values())[:1]:
            panel.discs(limiter.centres(path[0]), limiter.radii, _ARM)
        for column, (phase, colour) in enumerate(zip(paths, _PHASE_COLOURS, strict=False)):
            panel.line(tools[phase], colour)
            panel.text(560 + 170 * column, phase, colour)
        panel.discs(layout.target[None], np.array([layout.scenario.object.radius]), (220, 30, 30))
    with atomic(file) as partial:
        image.reduce(_OVERSAMPLE).save(partial)
    for phase, tool in tools.items():
        end = ", ".join(f"{value:.3f}" for value in tool[-1])
        lines.append(f"  {phase}: the fingertips travel {arclength(tool)[-1]:.2f} m, to ({end})")
    return "\n".join(
        [f"The plan is drawn in {file}: the arm in grey, and all that it sweeps in blue.", *lines]
    )


def _resampled(path: Array) -> Array:
    along = arclength(path)
    return interpolate(np.linspace(0, along[-1], 80), along, path)


class _Panel:
    """An orthographic view that fits the workspace."""

    def __init__(self, image: Image.Image, left: int, axes: list[int], workspace: Array) -> None:
        self._pen, self._left, self._axes = ImageDraw.Draw(image, "RGBA"), left, axes
        self._middle = workspace.mean(0)
        self._scale = (_PANEL_PX - 2 * _BORDER_PX) / np.ptp(workspace, axis=0).max()

    def text(self, x: int, text: str, colour: tuple[int, ...]) -> None:
        self._pen.text((self._left + _BORDER_PX + x, 24), text, colour, ImageFont.load_default(32))

    def line(self, points: Array, colour: tuple[int, ...]) -> None:
        self._pen.line(self._pixels(points).ravel().tolist(), colour, 7, "curve")

    def outline(self, points: Array, fill: tuple[int, ...] | None, edge: tuple[int, ...]) -> None:
        pixels = self._pixels(points)
        self._pen.polygon(pixels[ConvexHull(pixels).vertices].ravel().tolist(), fill, edge, 2)

    def discs(self, centres: Array, radii: Array, colour: tuple[int, ...]) -> None:
        for centre, radius in zip(self._pixels(centres), radii * self._scale, strict=True):
            self._pen.circle(centre.tolist(), radius, colour)

    def _pixels(self, points: Array) -> Array:
        offsets = (points - self._middle)[:, self._axes] * [self._scale, -self._scale]
        return offsets + np.array([self._left, 0]) + _PANEL_PX / 2
