"""What a person's hand does, as a sum of minimum-jerk strokes. The arm has no part in it."""

import bisect
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.core.solids import Solid
from foresight_isaac.scenario.hand import HandCfg
from foresight_isaac.scenario.hand_shape import FOREARM_M

Boxes = tuple[Solid, ...]
Relocate = Callable[[Boxes, int], Solid]
"""A free pose for one of the boxes, given where they all are."""

_RATE_HZ = 100
_PEAK_TO_MEAN = 1.875
_LONG_STROKE_M = 0.9
"""Shorter strokes are slower, by the square root of their length."""
_LETTING_GO_S = 0.3
_UP = np.array([0.0, 0.0, 1.0])
_FIDGET_M, _AIM_M, _SWERVE_M = np.array([0.05, 0.05, 0.015]), 0.008, 0.02


class Moment(NamedTuple):
    """The `palm` [3], the `elbow` [3], and each box's position, roll, pitch and yaw [B, 6]."""

    palm: Array
    elbow: Array
    boxes: Array


class _Stroke(NamedTuple):
    """A parabola over `shift` [3], whose middle lies `bow` [3] off the straight line."""

    start: float
    duration: float
    shift: Array
    bow: Array

    def share(self, times: Array) -> Array:
        phase = ((times[:, None] - self.start) / self.duration).clip(0, 1)
        return phase**3 * (10 - 15 * phase + 6 * phase**2)


def _along(shift: Array, bow: Array, share: Array | float) -> Array:
    return share * shift + 4 * share * (1 - share) * bow


class _Script:
    """Strokes from `origin`. `time` and `palm` are when and where the last of them ends."""

    def __init__(self, origin: Array) -> None:
        self.origin = self.palm = origin
        self.time, self.strokes = 0.0, list[_Stroke]()

    def move(self, end: Array, bow: Array, peak: float, start: float | None = None) -> _Stroke:
        """A stroke that starts before the last has ended bends it."""
        shift = end - self.palm
        length = max(float(lengths(shift)), 3 * float(lengths(bow)), 0.01)
        duration = _PEAK_TO_MEAN * max(length, (length * _LONG_STROKE_M) ** 0.5) / peak
        stroke = _Stroke(self.time if start is None else start, duration, shift, bow)
        self.strokes.append(stroke)
        self.time, self.palm = max(self.time, stroke.start + duration), end
        return stroke

    def palms(self, times: Array) -> Array:
        still = np.tile(self.origin, (len(times), 1))
        return sum((_along(s.shift, s.bow, s.share(times)) for s in self.strokes), still)


class HandRoutine:
    """Pauses and reaches in turn, made up as far ahead as they are asked for."""

    def __init__(self, cfg: HandCfg, boxes: Boxes, relocate: Relocate, rng: Generator) -> None:
        self._cfg, self._relocate, self._rng = cfg, relocate, rng
        self._rest, self._shoulder = np.array(cfg.rest), np.array(cfg.shoulder)
        self._set_down_at, self._arrangements = [0.0], [boxes]
        self._rows = self._tabulate(self._rest[None])
        self._pause(rng.uniform(*cfg.first_s))

    def at(self, time: float) -> Moment:
        """The truth at `time`. Before zero, nothing moves."""
        index, share = divmod(max(time, 0.0) * _RATE_HZ, 1)
        while index + 1 >= len(self._rows):
            self._visit()
            self._pause(self._rng.uniform(*self._cfg.pause_s))
        before, after = self._rows[int(index) : int(index) + 2]
        row = before + share * (after - before)
        return Moment(row[:3], row[3:6], row[6:].reshape(-1, 6))

    def last_set_down(self, time: float) -> Boxes:
        """Where the boxes last stood, at a `time` that `at` has been asked for."""
        return self._arrangements[bisect.bisect_right(self._set_down_at, time) - 1]

    def _pause(self, duration: float) -> None:
        """Small motions about `rest`."""
        rng, script = self._rng, _Script(self._rows[-1, :3])
        while script.time < duration - 2:
            script.time += rng.uniform(0, 0.7)
            spot = self._rest + rng.uniform(-1, 1, 3) * _FIDGET_M
            script.move(spot, rng.uniform(0, 0.02) * _UP, rng.uniform(0.5, 1) * self._cfg.speed[1])
        script.time = max(script.time, duration)
        self._append(script)

    def _visit(self) -> None:
        cfg, rng, script = self._cfg, self._rng, _Script(self._rows[-1, :3])
        boxes = self._arrangements[-1]
        odds = np.array([2.0] + [1.0] * (len(boxes) - 1))
        wanted = int(rng.choice(len(boxes), p=odds / odds.sum()))
        others = [index for index in range(len(boxes)) if index != wanted]
        changes = bool(others) and rng.random() < cfg.changes_target
        reach = self._reach(script, self._grip(boxes[rng.choice(others) if changes else wanted]))
        if changes:
            start = reach.start + rng.uniform(0.4, 0.8) * reach.duration
            script.move(self._grip(boxes[wanted]), 0.02 * _UP, self._peak(), start)
        script.time += rng.uniform(*cfg.dwell_s)
        carry = None
        if rng.random() < cfg.moves_box:
            moved = self._relocate(boxes, wanted)
            end = script.palm + np.subtract(moved.position, boxes[wanted].position)
            carry = wanted, moved, script.move(end, 0.03 * _UP, 0.5 * self._peak())
            script.time += _LETTING_GO_S
        script.move(self._rest, self._bow(script.palm, self._rest), self._peak())
        self._append(script, carry)

    def _reach(self, script: _Script, grip: Array) -> _Stroke:
        """Returns its last stroke. One who hesitates stops on the way, then keeps to the curve."""
        rng, bow, done = self._rng, self._bow(script.palm, grip), 0.0
        if rng.random() < self._cfg.hesitates:
            done = rng.uniform(0.3, 0.7)
            stop = script.palm + _along(grip - script.palm, bow, done)
            script.move(stop, bow * done**2, self._peak())
            script.time += rng.uniform(0.1, 0.8)
        return script.move(grip, bow * (1 - done) ** 2, self._peak())

    def _peak(self) -> float:
        return self._rng.uniform(*self._cfg.speed)

    def _grip(self, box: Solid) -> Array:
        """Where the palm is as the fingers close over the top of the box."""
        top = box.position + (np.abs(box.rotation[2]) @ box.size / 2 + 0.04) * _UP
        back = (self._shoulder - top) * [1, 1, 0]
        return top + 0.03 * back / max(float(lengths(back)), 1e-9) + self._rng.normal(0, _AIM_M, 3)

    def _bow(self, start: Array, end: Array) -> Array:
        swerve, shift = self._rng.normal(0, _SWERVE_M, 3), end - start
        if self._cfg.via is None:
            return 0.1 * lengths(shift) * _UP + swerve
        offset = self._cfg.via - start
        share = np.clip(offset @ shift / max(shift @ shift, 1e-9), 0.25, 0.75)
        return (offset - share * shift) / (4 * share * (1 - share)) + swerve

    def _append(self, script: _Script, carry: tuple[int, Solid, _Stroke] | None = None) -> None:
        """Sample the script, slowed down if strokes that overlap add up to too much."""
        steps = int(script.time * _RATE_HZ) + 1
        trial = script.palms(np.linspace(0, script.time, steps + 1))
        excess = lengths(np.diff(trial, axis=0)).max() * _RATE_HZ / self._cfg.speed[1]
        times = np.linspace(0, script.time, int(np.ceil(steps * max(1.001 * excess, 1))) + 1)[1:]
        rows = self._tabulate(script.palms(times))
        if carry is not None:
            index, moved, stroke = carry
            boxes, share = self._arrangements[-1], stroke.share(times)
            pose = rows[:, 6 * index + 6 : 6 * index + 12]
            pose[:, :3] += _along(stroke.shift, stroke.bow, share)
            pose[:, 3:] += share * np.subtract(moved.rpy, boxes[index].rpy)
            self._set_down_at.append((len(self._rows) + int((share < 1).sum())) / _RATE_HZ)
            self._arrangements.append((*boxes[:index], moved, *boxes[index + 1 :]))
        self._rows = np.vstack([self._rows, rows])

    def _tabulate(self, palms: Array) -> Array:
        back = self._shoulder - palms
        elbows = palms + FOREARM_M * back / np.maximum(lengths(back), 1e-9)[:, None]
        poses = np.ravel([(*box.position, *box.rpy) for box in self._arrangements[-1]])
        return np.hstack([palms, elbows, np.tile(poses, (len(palms), 1))])
