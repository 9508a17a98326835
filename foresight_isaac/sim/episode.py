"""One episode, advanced by one call per physics step, whoever owns the loop."""

import math
import traceback
from collections import deque
from collections.abc import Callable
from dataclasses import asdict
from time import perf_counter
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from foresight_isaac.control.guard import valid_command
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.messages import Command, Controller, amended
from foresight_isaac.core.results import Outcome, Result, Trace, latencies
from foresight_isaac.scenario.crowd_layout import CrowdLayout
from foresight_isaac.scenario.loading import Layout
from foresight_isaac.scenario.reach import ReachLayout
from foresight_isaac.scenario.timing import physics_rate
from foresight_isaac.sim.crowd_task import CrowdTask
from foresight_isaac.sim.task import Task
from foresight_isaac.sim.world import State, World

if TYPE_CHECKING:
    from pxr import Usd

_EPSILON_S = 1e-9
_FINISH_GRACE_S = 3.0


class Episode:
    """Joins a world, a controller and the judge. Only an arm's judge needs the stage.

    Attributes:
        time: Simulated seconds.
        command: The controller's latest, with its plan and tubes.
        deadline_misses: Ticks that took the controller longer than a tick.
        on_command: Called with each, for those who draw.
    """

    def __init__(
        self,
        layout: Layout,
        stage: "Usd.Stage | None",
        world: World,
        controller: Controller[Any],
        seed: int,
    ) -> None:
        self.scenario, self.seed, self._rate = layout.scenario, seed, physics_rate(layout)
        self.layout = layout
        self.task = _make_task(layout, stage, 1 / self._rate)
        self.command: Command | None = None
        self.on_command: Callable[[Command], None] = lambda command: None
        self._world, self._controller = world, controller
        self._steps, self.time, self._finished_at = 0, 0.0, math.inf
        self._in_flight: deque[tuple[float, Command]] = deque()
        self._rows: list[dict[str, Any]] = []
        self._plan_s: list[float] = []
        self.deadline_misses = 0
        self._ending: tuple[Outcome, str] | None = None

    def advance(self) -> bool:
        """Call before each physics step. False once the episode is over, and from then on."""
        if self._ending is not None:
            return False
        state, time, task = self._world.read(), self.time, self.task
        task.update(time, state)
        if task.reached:
            self._ending = "success", ""
        elif time >= self.scenario.timeout_s:
            self._ending = "timeout", ""
        elif time >= self._finished_at + _FINISH_GRACE_S:
            self._ending = (
                "fault",
                "the controller says that it has finished, but the goal is not met",
            )
        elif time + _EPSILON_S >= len(self._plan_s) / self.scenario.robot.rate_hz:
            self._tick(state)
        if self._ending is not None:
            self._sample(state, None)
            return False
        while self._in_flight and self._in_flight[0][0] <= time + _EPSILON_S:
            task.accept(state, self._in_flight.popleft()[1])
        self._world.drive(task.servo(state))
        self._steps += 1
        self.time = self._steps / self._rate
        return True

    def play(
        self, step_physics: Callable[[], None], watch: Callable[[Self], None] | None = None
    ) -> Self:
        """Run to the end, for a caller that owns the loop."""
        while self.advance():
            step_physics()
            if watch is not None:
                watch(self)
        return self

    @property
    def outcome(self) -> Outcome:
        """An episode that is not over counts as aborted."""
        outcome = self._ending[0] if self._ending else "aborted"
        return "collision" if self.task.judge.contacts and outcome != "error" else outcome

    def result(self, scenario: str, planner: str) -> Result:
        """The figures so far, under these names."""
        judge = self.task.judge
        return Result(
            scenario=scenario,
            planner=planner,
            seed=self.seed,
            outcome=self.outcome,
            reached=self.task.reached,
            contacts=len(judge.contacts),
            hard_collisions=judge.hard_collisions,
            time_s=self.time,
            path_m=self.task.path_m,
            min_clearance_m=judge.min_clearance if judge.min_clearance < math.inf else None,
            guard_interventions=sum(row["guarded"] for row in self._rows),
            infeasible_steps=sum(not row["feasible"] for row in self._rows),
            deadline_misses=self.deadline_misses,
            plan_ms=latencies(1000 * np.array(self._plan_s)),
            message=self._ending[1] if self._ending else "",
            contact_log=[asdict(contact) for contact in judge.contacts],
            details=self.task.details(),
        )

    def trace(self) -> Trace:
        """A row for each tick, and one for the final state. It holds no wall-clock time."""
        names = dict.fromkeys(name for row in self._rows for name in row)
        columns = {name: np.array([row.get(name, np.nan) for row in self._rows]) for name in names}
        return columns | self.task.trace()

    def _tick(self, state: State) -> None:
        observation, began = self.task.observe(self.time, state), perf_counter()
        try:
            if not self._plan_s:
                self._controller.reset(self.seed)
                began = perf_counter()
            command = valid_command(self._controller.step(observation), len(observation.position))
            command = amended(command, costs={k: float(v) for k, v in command.costs.items()})
        except InputError:
            raise
        except Exception as error:
            self._ending = "error", _describe(error)
            return
        finally:
            self._plan_s.append(perf_counter() - began)
            self.deadline_misses += self._plan_s[-1] > 1 / self.scenario.robot.rate_hz
        if self._plan_s[-1] > self.scenario.planner_timeout_s:
            self._ending = "error", f"a step took {self._plan_s[-1]:.3g} s, over planner_timeout_s"
        elif command.status == "unreachable":
            self._ending = "unreachable", command.note
        elif command.status == "failed":
            self._ending = "fault", command.note
        else:
            finished = command.status == "finished"
            self._finished_at = min(self._finished_at, self.time) if finished else math.inf
            due = self.time + self.scenario.robot.delay_s + self.task.delay_error_s
            self._in_flight.append((due, self.task.dispatch(state, command)))
            self.command = command
            self._sample(state, command)
            self.on_command(command)

    def _sample(self, state: State, command: Command | None) -> None:
        self.task.sample(state)
        command = command or Command(velocity=np.zeros(min(len(state.position), 7)))
        costs = {f"cost_{name}": value for name, value in command.costs.items()}
        self._rows.append(
            {
                "t": self.time,
                "command": np.array(command.velocity, dtype=np.float64),
                "clearance": self.task.judge.clearance,
                "guarded": bool(command.guarded),
                "feasible": bool(command.feasible),
                **costs,
            }
        )


def _make_task(layout: Layout, stage: "Usd.Stage | None", dt: float) -> Task:
    if isinstance(layout, CrowdLayout):
        return CrowdTask(layout, dt)
    from foresight_isaac.sim.reach_task import ReachTask  # These load USD and MuJoCo.
    from foresight_isaac.sim.shelf_task import ShelfTask

    if isinstance(layout, ReachLayout):
        return ReachTask(layout, stage, dt)
    return ShelfTask(layout, stage, dt)


def _describe(error: Exception) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} (in {frame.name}, line {frame.lineno})"
