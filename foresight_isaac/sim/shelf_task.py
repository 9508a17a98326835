"""An arm that must move the object to its place, perhaps beside a person."""

import math
from typing import Any

import numpy as np
from pxr import Usd

from foresight_isaac.core.messages import ArmObservation
from foresight_isaac.scenario.shelf_layout import ShelfLayout
from foresight_isaac.sim.arm_task import ArmTask, width
from foresight_isaac.sim.coworker import Coworker
from foresight_isaac.sim.world import State

_REST_SPEED, _REST_S, _REST_HEIGHT_M = 0.005, 1.0, 0.002


class ShelfTask(ArmTask):
    """Success is the object released, and at rest on its place for a second.

    Attributes:
        coworker: The person, if the scenario has one.
    """

    layout: ShelfLayout

    def __init__(self, layout: ShelfLayout, stage: Usd.Stage, dt: float) -> None:
        super().__init__(layout, stage, dt)
        hand = layout.scenario.hand
        self.coworker = None if hand is None else Coworker(layout, hand)
        self._unsettled = self._miss = 0.0

    def update(self, time: float, state: State) -> None:
        assert state.object_position is not None
        assert state.object_velocity is not None
        if self.coworker is not None:
            self.coworker.advance(time)
            self._geometry.place_ghosts(self.coworker.poses())
        super().update(time, state)
        scenario, place = self.layout.scenario, self.layout.place
        self._miss = math.dist(state.object_position, place)
        placed = (
            self._miss <= scenario.place.tolerance
            and abs(state.object_position[2] - place[2]) < 2 * _REST_HEIGHT_M
            and math.hypot(*state.object_velocity) < _REST_SPEED
            and not self._grip
            and width(state) > 2 * scenario.object.radius + 0.005
        )
        self._unsettled = self._unsettled if placed else time
        self.reached = time - self._unsettled >= _REST_S

    def observe(self, time: float, state: State) -> ArmObservation:
        if self.coworker is not None:
            self._hands = self.coworker.tracked(time)
            boxes = self.coworker.routine.last_set_down(time)
            if boxes != self.layout.boxes:
                self.layout = self.layout.with_boxes(boxes)
                self._told = self.layout.miscalibrated()
        return super().observe(time, state)

    def sample(self, state: State) -> None:
        super().sample(state)
        self._rows[-1]["object"] = np.array(state.object_position)
        if self.coworker is not None:
            self._rows[-1] |= self.coworker.sample()

    def details(self) -> dict[str, Any]:
        return super().details() | {"place_error_m": self._miss}
