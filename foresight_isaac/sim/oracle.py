"""Planners that are shown the true future, to check that a scenario can be solved.

They read the simulator, so they are no controllers, and `run` and `bench` do not offer them.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from foresight_isaac.control.base.config import BaseControlCfg
from foresight_isaac.control.base.mppi_planner import MppiPlanner
from foresight_isaac.control.base.planner import CrowdPlanner, WallLimits
from foresight_isaac.control.base.qp_planner import QpPlanner
from foresight_isaac.control.drives import base_drive
from foresight_isaac.control.guard import Guarded
from foresight_isaac.core.errors import InputError
from foresight_isaac.scenario.crowd import CrowdScenario
from foresight_isaac.scenario.crowd_layout import CrowdLayout
from foresight_isaac.scenario.loading import ScenarioFile
from foresight_isaac.sim.episode import Episode
from foresight_isaac.sim.headless import Run
from foresight_isaac.sim.planar_world import PlanarWorld
from foresight_isaac.sim.space_time import SpaceTimeSearch
from foresight_isaac.sim.true_future import TrueFuture

Oracle = Callable[[BaseControlCfg], CrowdPlanner | SpaceTimeSearch]
"""Builds a planner whose forecaster is a `TrueFuture`."""

ORACLES: dict[str, Oracle] = {
    "search": SpaceTimeSearch,
    "qp": lambda cfg: QpPlanner(cfg, TrueFuture(dt=0.25, steps=8)),
    "mppi": lambda cfg: MppiPlanner(cfg, TrueFuture(dt=0.4, steps=cfg.mppi.steps)),
}


def run_oracle(scenario: ScenarioFile, oracle: str | Oracle, seeds: Iterable[int]) -> Iterator[Run]:
    """An episode for each seed, with one of `ORACLES` or your own, behind the usual guard."""
    if not isinstance(cfg := scenario.settings, CrowdScenario):
        raise InputError(f"{scenario.path}: an oracle needs a crowd scenario")
    if oracle == "search" and cfg.robot.drive != "holonomic":
        raise InputError(f"{scenario.path}: the search needs a holonomic base; use qp or mppi")
    # An oracle is not held to a deadline, and its first step may compile kernels.
    scenario = replace(scenario, settings=replace(cfg, planner_timeout_s=3600))
    for seed in seeds:
        layout = scenario.layout(seed)
        assert isinstance(layout, CrowdLayout)
        planner = (ORACLES[oracle] if isinstance(oracle, str) else oracle)(cfg)
        assert isinstance(planner.forecaster, TrueFuture)
        controller = Guarded(planner, base_drive(cfg.robot), WallLimits(cfg))
        episode = Episode(layout, None, world := PlanarWorld(layout), controller, seed)
        planner.forecaster.watch(episode)
        episode.play(world.step)
        name = f"oracle-{oracle}" if isinstance(oracle, str) else "oracle"
        yield Run(episode.result(scenario.name, name), episode.trace(), layout)
