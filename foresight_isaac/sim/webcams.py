"""What two webcams and a hand tracker would report of a simulated hand."""

import math

import numpy as np
from numpy.random import Generator

from foresight_isaac.core.messages import Hand, Sight
from foresight_isaac.scenario.hand import WebcamsCfg
from foresight_isaac.scenario.hand_routine import HandRoutine

_ELBOW_NOISE = 4.0
_FORGOTTEN_S = 0.5
"""A hand that was missing for this long comes back under a new id, as the bridge's does."""


class Webcams:
    """Late, noisy and sometimes empty frames. They do not depend on when they are asked for."""

    def __init__(self, cfg: WebcamsCfg, routine: HandRoutine, rng: Generator) -> None:
        self._cfg, self._routine, self._rng = cfg, routine, rng
        self._latency, self._bias = rng.uniform(*cfg.latency_s), rng.normal(0, cfg.bias, 3)
        self._covariance = (cfg.noise**2 + cfg.bias**2) * np.eye(3)
        self._finding = min(1 / (cfg.dropout_s * cfg.fps), 1.0)
        self._losing = self._finding * cfg.dropout / (1 - cfg.dropout)
        self._frame, self._id = math.floor(-self._latency * cfg.fps), 0
        self._seen_at = self._frame / cfg.fps
        self._sight = self._look(found=True)

    def latest(self, time: float) -> Sight:
        """The newest pair of images that has been processed by `time`."""
        while (self._frame + 1) / self._cfg.fps + self._latency <= time:
            self._frame += 1
            chance = 1 - self._losing if self._sight.hands else self._finding
            self._sight = self._look(found=self._rng.random() < chance)
        return self._sight

    def _look(self, *, found: bool) -> Sight:
        captured = self._frame / self._cfg.fps
        if not found:
            return Sight(captured)
        self._id += captured - self._seen_at > _FORGOTTEN_S
        self._seen_at, truth = captured, self._routine.at(captured)
        noise = self._rng.normal(0, self._cfg.noise, (2, 3))
        hand = Hand(
            id=self._id,
            palm=truth.palm + self._bias + noise[0],
            elbow=truth.elbow + self._bias + _ELBOW_NOISE * noise[1],
            covariance=self._covariance,
            age=self._latency,
        )
        return Sight(captured, (hand,))
