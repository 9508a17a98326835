"""A forecaster that reads the simulator. Only oracles may use it."""

from dataclasses import dataclass

import numpy as np

from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.forecast.tracks import Tracks
from foresight_isaac.geometry.polyline import interpolate
from foresight_isaac.sim.crowd_task import CrowdTask
from foresight_isaac.sim.episode import Episode

_NEAR_M = 2.0
"""People are left out if the robot cannot come this near to them."""


@dataclass
class TrueFuture:
    """Runs the episode's own people forward, including those yet to arrive.

    Those who respond to the robot see it follow its last plan, so for them the forecast is exact
    only while the robot keeps to that plan. The tubes' rows are not those of the tracks.
    """

    dt: float
    steps: int
    std: float = 0.02
    history_steps: int = 2

    def watch(self, episode: Episode) -> None:
        """Read this crowd episode from now on."""
        assert isinstance(episode.task, CrowdTask)
        self._episode, self._task, self._robot = (
            episode,
            episode.task,
            episode.task.layout.scenario.robot,
        )

    def __call__(self, tracks: Tracks, robot: Array, walls: Array) -> Tubes:
        command = self._episode.command
        plan = np.empty((0, 2)) if command is None or command.plan is None else command.plan
        due = np.arange(1, len(plan) + 1) * self.dt - 1 / self._robot.rate_hz
        paths = self.given(np.append(0, due[due > 1e-9]), np.vstack([robot, plan[due > 1e-9]]))
        times, std = np.arange(1, self.steps + 1) * self.dt, np.full(self.steps, self.std)
        return Tubes.single(times, paths[:, 0].copy(), paths[:, 1:].copy(), std)

    def given(self, times: Array, path: Array) -> Array:
        """Paths [N, 1 + steps, 2] of all who come within reach, if the robot follows `path`."""
        ahead, stride = np.arange(self.steps + 1) * self.dt, self._task.stride_s
        late = ahead + self._robot.delay_s
        moments = np.arange(np.ceil(late[-1] / stride) + 1) * stride
        frames = _gaps_filled(self._frames(interpolate(moments, times, path)))
        paths = interpolate(late, moments, frames).swapaxes(0, 1)
        nearness = (lengths(paths - path[0]) - self._robot.max_speed * ahead).min(1)
        return paths[np.argsort(nearness)[: np.count_nonzero(nearness < _NEAR_M)]]

    def _frames(self, path: Array) -> Array:
        """Everyone's positions [M, population, 2] as the robot follows `path` [M, 2], or NaN."""
        people, stride, now = self._task.people.fork(), self._task.stride_s, self._episode.time
        frames = np.full((len(path), people.layout.population, 2), np.nan)
        radii = np.full(len(path), self._robot.radius)
        bodies = np.column_stack([path, np.gradient(path, stride, axis=0), radii])
        for step, (frame, body) in enumerate(zip(frames, bodies, strict=True)):
            if step:
                people.walk(stride)
                people.decide(now + step * stride, stride, body)
            frame[people.ids] = people.positions
        return frames


def _gaps_filled(frames: Array) -> Array:
    """Frames [M, N, 2] in which people wait where they will arrive, and stay where they left."""
    frames = frames[:, ~np.isnan(frames[..., 0]).all(0)]
    present = ~np.isnan(frames[..., 0])
    first, last = present.argmax(0), len(frames) - 1 - present[::-1].argmax(0)
    rows = np.clip(np.arange(len(frames))[:, None], first, last)
    return frames[rows, np.arange(frames.shape[1])]
