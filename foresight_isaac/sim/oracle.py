"""Planners that are shown the true future, to check that a scenario can be solved.

They read the simulator, so they are no controllers, and `run` and `bench` do not offer them.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from foresight_isaac.control.base.config import BaseControlCfg
from foresight_isaac.control.base.mppi_planner import MppiPlanner
from foresight_isaac.control.base.planner import CrowdPlanner, WallLimits
from foresight_isaac.control.base.qp_planner import QpPlanner
from foresight_isaac.control.drives import base_drive
from foresight_isaac.control.guard import Guarded
from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.tubes import Tubes
from foresight_isaac.forecast.tracks import Tracks
from foresight_isaac.geometry.polyline import interpolate
from foresight_isaac.scenario.crowd_layout import CrowdLayout
from foresight_isaac.scenario.loading import ScenarioFile
from foresight_isaac.sim.crowd_task import CrowdTask
from foresight_isaac.sim.episode import Episode
from foresight_isaac.sim.headless import Run
from foresight_isaac.sim.planar_world import PlanarWorld


@dataclass
class TrueFuture:
    """A forecaster that runs the episode's own people forward, including those yet to arrive.

    Those who respond to the robot see it follow its last plan, so for them the forecast is exact
    only while the robot keeps to that plan.
    """

    dt: float
    steps: int
    std: float = 0.02
    history_steps: int = 2

    def watch(self, episode: Episode) -> None:
        """Read this crowd episode from now on."""
        assert isinstance(episode.task, CrowdTask)
        self._episode, self._task = episode, episode.task

    def __call__(self, tracks: Tracks, robot: Array, walls: Array) -> Tubes:
        cfg, times = self._task.layout.scenario, np.arange(self.steps + 1) * self.dt
        ahead = times + cfg.robot.delay_s
        stride = self._task.stride_s
        moments = np.arange(np.ceil(ahead[-1] / stride) + 2) * stride
        frames = _gaps_filled(self._frames(self._path(robot, moments)))
        paths = interpolate(ahead, moments, frames).swapaxes(0, 1)
        # How near each person can come, with the robot heading for them.
        nearness = (lengths(paths - robot) - cfg.robot.max_speed * times / 2).min(1)
        rows = np.argsort(nearness, kind="stable")[: cfg.forecast.max_people]
        paths = paths[rows[nearness[rows] < cfg.forecast.reach]]
        origins, means = paths[:, 0].copy(), paths[:, 1:].copy()
        return Tubes.single(times[1:], origins, means, np.full(self.steps, self.std))

    def _frames(self, path: Array) -> Array:
        """Everyone's positions [M, population, 2] as the robot follows `path` [M, 2], or NaN."""
        people, stride, now = self._task.people.fork(), self._task.stride_s, self._episode.time
        frames = np.full((len(path), people.layout.population, 2), np.nan)
        radii = np.full(len(path), people.layout.scenario.robot.radius)
        bodies = np.column_stack([path, np.gradient(path, stride, axis=0), radii])
        for step, (frame, body) in enumerate(zip(frames, bodies, strict=True)):
            if step:
                people.walk(stride)
                people.decide(now + step * stride, stride, body)
            frame[people.ids] = people.positions
        return frames

    def _path(self, robot: Array, moments: Array) -> Array:
        command = self._episode.command
        if command is None or command.plan is None:
            return np.tile(robot, (len(moments), 1))
        knots = np.arange(1, len(command.plan) + 1) * self.dt
        knots -= min(1 / self._task.layout.scenario.robot.rate_hz, self.dt / 2)
        return interpolate(moments, np.append(0, knots), np.vstack([robot, command.plan]))


def _gaps_filled(frames: Array) -> Array:
    """Frames [M, N, 2] in which people wait where they will arrive, and stay where they left."""
    frames = frames[:, ~np.isnan(frames[..., 0]).all(0)]
    present = ~np.isnan(frames[..., 0])
    first, last = present.argmax(0), len(frames) - 1 - present[::-1].argmax(0)
    rows = np.clip(np.arange(len(frames))[:, None], first, last)
    return frames[rows, np.arange(frames.shape[1])]


Oracle = Callable[[BaseControlCfg], CrowdPlanner]
"""Builds a planner whose forecaster is a `TrueFuture`."""

ORACLES: dict[str, Oracle] = {
    "qp": lambda cfg: QpPlanner(cfg, TrueFuture(dt=0.25, steps=8)),
    "mppi": lambda cfg: MppiPlanner(cfg, TrueFuture(dt=0.4, steps=cfg.mppi.steps)),
}


def run_oracle(scenario: ScenarioFile, oracle: str | Oracle, seeds: Iterable[int]) -> Iterator[Run]:
    """An episode for each seed, with one of `ORACLES` or your own, behind the usual guard."""
    for seed in seeds:
        layout = scenario.layout(seed)
        if not isinstance(layout, CrowdLayout):
            raise InputError(f"{scenario.path}: an oracle needs a crowd scenario")
        cfg = layout.scenario
        planner = (ORACLES[oracle] if isinstance(oracle, str) else oracle)(cfg)
        assert isinstance(planner.forecaster, TrueFuture)
        controller = Guarded(planner, base_drive(cfg.robot), WallLimits(cfg))
        episode = Episode(layout, None, world := PlanarWorld(layout), controller, seed)
        planner.forecaster.watch(episode)
        episode.play(world.step)
        name = f"oracle-{oracle}" if isinstance(oracle, str) else "oracle"
        yield Run(episode.result(scenario.name, name), episode.trace(), layout)
