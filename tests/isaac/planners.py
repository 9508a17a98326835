"""Planners that a user might plug in."""

import threading
from dataclasses import replace

import numpy as np

from foresight_isaac.control.base.planner import Blind
from foresight_isaac.core.messages import Command
from foresight_isaac.core.tubes import Tubes

may_finish_building = threading.Event()
PALM = np.array([0.5, 0.3, 0.4])


class Breaks(Blind):
    def step(self, observation):
        if observation.time >= 0.5:
            raise ZeroDivisionError("no more ideas")
        return replace(super().step(observation), note="still fine")


class SlowToBuild(Blind):
    def __init__(self, cfg):
        assert may_finish_building.wait(60)
        super().__init__(cfg)


class SeesAHand:
    def __init__(self, cfg):
        pass

    def reset(self, seed=0):
        pass

    def step(self, observation):
        tubes = Tubes.single(np.array([0.5]), PALM[None], PALM[None, None], np.array([0.07]))
        return Command(velocity=np.zeros(7), hand_tubes=tubes)
