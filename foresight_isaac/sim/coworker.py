"""The person beside the arm: where their hand truly is, and where it is believed to be."""

import numpy as np

from foresight_isaac.control.arm.hand_memory import HandMemory
from foresight_isaac.core.messages import Hand
from foresight_isaac.core.results import Trace
from foresight_isaac.scenario.arm_layout import Stream
from foresight_isaac.scenario.hand import HandCfg
from foresight_isaac.scenario.hand_shape import FOREARM_RADIUS_M, hand_pose
from foresight_isaac.scenario.shelf_layout import ShelfLayout, hand_routine
from foresight_isaac.sim.webcams import Webcams

_EVERYWHERE = np.array([[-np.inf] * 3, [np.inf] * 3])


class Coworker:
    """Follows a seeded routine, whatever the arm does."""

    def __init__(self, layout: ShelfLayout, cfg: HandCfg) -> None:
        self.routine, self._is_tracked = hand_routine(layout, cfg), cfg.tracked
        self._webcams = Webcams(cfg.webcams, self.routine, layout.random(Stream.WEBCAMS))
        self._memory, self._now = HandMemory(_EVERYWHERE), self.routine.at(0)

    def advance(self, time: float) -> None:
        """Move on to `time`."""
        self._now = self.routine.at(time)

    def poses(self) -> list[list[float]]:
        """The position, roll, pitch and yaw of the hand, and then of each box."""
        return [hand_pose(self._now.palm, self._now.elbow), *self._now.boxes.tolist()]

    def tracked(self, time: float) -> tuple[Hand, ...]:
        """The hand as the bridge would report it: one that is lost grows until it is found."""
        if self._is_tracked:
            self._memory.update(self._webcams.latest(time))
        return self._memory.hands(time)

    def sample(self) -> Trace:
        """A row of the trace."""
        palm, elbow, boxes = self._now
        return {"hands": np.array([[*palm, *elbow, FOREARM_RADIUS_M]]), "boxes": boxes}
