"""What a base's people tracker reports."""

import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.geometry.jit import kernel
from foresight_isaac.geometry.planar import is_clear
from foresight_isaac.scenario.crowd_layout import CrowdLayout


class Sensor:
    """Errors are drawn at every tick for everyone, present or not, so no planner changes them."""

    def __init__(self, layout: CrowdLayout) -> None:
        self._cfg = cfg = layout.scenario.crowd.tracking
        self._rng = np.random.default_rng(layout.tracking_seed)
        self._lost = self._rng.random(layout.population) < cfg.missed
        # A two-state chain that is redrawn at this rate has spells of `missed_s` on average.
        ticks = cfg.missed_s * layout.scenario.robot.rate_hz
        self._redrawn = 1 / (ticks * (1 - cfg.missed))

    def detect(self, robot: Array, ids: Array, people: Array, walls: Array) -> tuple[Array, Array]:
        """Ids [M] and positions [M, 2] at this tick, from the true ones and the robot's [2]."""
        cfg, population = self._cfg, len(self._lost)
        if cfg.occlusion:
            visible = _in_view(robot, people, walls)
            ids, people = ids[visible], people[visible]
        if cfg.missed:
            redraw, draw = self._rng.random((2, population))
            self._lost = np.where(redraw < self._redrawn, draw < cfg.missed, self._lost)
            ids, people = ids[~self._lost[ids]], people[~self._lost[ids]]
        if cfg.noise:
            people = people + self._rng.normal(0, cfg.noise, (population, 2))[ids]
        return ids, people


@kernel
def _in_view(robot: Array, people: Array, walls: Array) -> Array:
    visible = np.empty(len(people), np.bool_)
    for n in range(len(people)):
        visible[n] = is_clear(robot[0], robot[1], people[n, 0], people[n, 1], walls, 1e-9)
    return visible
