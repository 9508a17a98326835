"""A crowd episode from above."""

from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from foresight_isaac.core.arrays import Array, lengths, unit_circle
from foresight_isaac.core.messages import Command
from foresight_isaac.core.results import Trace
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.geometry.polyline import interpolate
from foresight_isaac.scenario.crowd_layout import CrowdLayout

Colour = tuple[int, ...]

_FLOOR, _WALL, _GOAL = (247, 246, 242), (62, 70, 84), (40, 166, 98)
_ROBOT, _PERSON, _ALARM = (28, 104, 214), (236, 128, 36), (214, 36, 48)
_MAX_PIXELS, _MAX_METRES, _OVERSAMPLE = np.array([960, 600]), np.array([36, 22.5]), 2
_CIRCLE, _LEAST_PX, _OFF_SCREEN_M = unit_circle(24), 5, 3.0


class CrowdView:
    """Shows the whole scene, or follows the robot through one that is too large for that."""

    def __init__(self, layout: CrowdLayout, trace: Trace) -> None:
        self._layout, self._trace = layout, trace
        points = np.vstack([layout.bounds(), trace["robot"]])
        self._low, self._high = points.min(0) - 0.8, points.max(0) + 0.8
        extent = np.minimum(self._high - self._low, _MAX_METRES)
        scale = (_MAX_PIXELS / extent).min()
        width, height = np.maximum(2 * np.ceil(extent * scale / 2), [640, 120])
        self.size = int(width), int(height)
        self._scale, self._half, self._centre = scale * _OVERSAMPLE, extent / 2, np.zeros(2)

    def draw(self, time: float, command: Command | None) -> Image.Image:
        """The scene at `time`, with one standard deviation of each forecast step."""
        layout, trace, robot_cfg = self._layout, self._trace, self._layout.scenario.robot
        robot, people = (
            interpolate(np.array([time]), trace["t"], trace[k])[0] for k in ("robot", "people")
        )
        self._centre = np.minimum(
            np.maximum(robot, self._low + self._half), self._high - self._half
        )
        image = Image.new("RGB", (self.size[0] * _OVERSAMPLE, self.size[1] * _OVERSAMPLE), _FLOOR)
        self._pen = ImageDraw.Draw(image, "RGBA")
        self._discs(layout.goal[None], robot_cfg.goal_tolerance, (*_GOAL, 70), _GOAL)
        self._line(np.vstack([trace["robot"][trace["t"] <= time], robot]), (*_ROBOT, 70), 1.5)
        if command is not None and command.tubes is not None:
            # People's tubes are cut to the plan's length; a maze's tube is the robot's own path.
            plan = command.plan if layout.population else None
            self._tubes(command.tubes, None if plan is None else len(plan))
        for wall in layout.walls:
            self._line(wall.reshape(2, 2), _WALL, 4)
        if command is not None:
            for rollout in () if command.rollouts is None else command.rollouts:
                self._line(np.vstack([robot, rollout]), (*_ROBOT, 50), 1)
            if command.plan is not None:
                self._line(
                    np.vstack([robot, command.plan]), _ROBOT if command.feasible else _ALARM, 2.5
                )
        radius, people = layout.scenario.crowd.radius, people[~np.isnan(people[:, 0])]
        people = people[(np.abs(people - self._centre) < self._half + _OFF_SCREEN_M).all(1)]
        touched = lengths(people - robot) < radius + robot_cfg.radius
        self._discs(people[~touched], radius, _PERSON)
        self._discs(people[touched], radius, _ALARM)
        self._discs(robot[None], robot_cfg.radius, _ROBOT)
        if "heading" in trace:
            angle = np.interp(time, trace["t"], trace["heading"])
            nose = robot + robot_cfg.radius * np.array([np.cos(angle), np.sin(angle)])
            self._line(np.array([robot, nose]), _FLOOR, 3)
        return image.reduce(_OVERSAMPLE)

    def _tubes(self, tubes: Tubes, steps: int | None) -> None:
        roots = np.linalg.cholesky(tubes.covariances[:, :, :steps] + 1e-9 * np.eye(2))
        outlines = tubes.means[:, :, :steps, None] + _CIRCLE @ roots.swapaxes(-1, -2)
        for person, mode in np.argwhere(tubes.weights > 0.05):
            strength = np.sqrt(tubes.weights[person, mode])
            fill = (*_PERSON, round(34 * strength))
            for outline in self._pixels(outlines[person, mode]):
                self._pen.polygon(outline, fill)
            path = np.vstack([tubes.origins[person], tubes.means[person, mode, :steps]])
            self._line(path, (*_PERSON, round(200 * strength)), 1)

    def _pixels(self, points: Array) -> list[Any]:
        """Shapes [..., L, 2] as nested lists, each shape flattened."""
        middle = np.array(self.size) * _OVERSAMPLE / 2
        pixels = middle + (points - self._centre) * [self._scale, -self._scale]
        return pixels.reshape(*points.shape[:-2], 2 * points.shape[-2]).tolist()

    def _line(self, points: Array, colour: Colour, width: float) -> None:
        self._pen.line(self._pixels(points), colour, round(width * _OVERSAMPLE))

    def _discs(self, centres: Array, radius: float, fill: Colour, edge: Colour = _FLOOR) -> None:
        corners = max(radius, _LEAST_PX * _OVERSAMPLE / self._scale) * np.array([[-1, 1], [1, -1]])
        for box in self._pixels(centres[:, None] + corners):
            self._pen.ellipse(box, fill, edge, _OVERSAMPLE)
