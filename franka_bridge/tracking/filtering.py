"""Gives each hand a lasting number, and smooths it with a constant-velocity Kalman filter."""

import itertools

import numpy as np

from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.core.messages import Hand
from franka_bridge.tracking.stereo import Measurement, assign

FOREARM_M = 0.33
"""From the palm to the elbow."""
_ACCELERATION_DENSITY, _FIRST_SPEED = 4.0, 1.0  # m²/s³ and m/s
_MEMORY_S, _GATE_M, _TOP_SPEED, _TURNING_S = 0.5, 0.08, 2.5, 0.05


class _Track:
    def __init__(self, number: int, time: float, seen: Measurement) -> None:
        self.number, self.time, self.backward = number, time, seen.backward
        self.state = np.concatenate([seen.palm, np.zeros(3)])
        self.covariance = _FIRST_SPEED**2 * np.eye(6)
        self.covariance[:3, :3] = seen.covariance

    def cost(self, time: float, palm: Array) -> float:
        elapsed = time - self.time
        miss = float(lengths(palm - self.state[:3] - elapsed * self.state[3:]))
        return miss if miss < _GATE_M + _TOP_SPEED * elapsed else np.inf

    def update(self, time: float, seen: Measurement) -> None:
        dt, self.time = time - self.time, time
        motion = np.kron([[1, dt], [0, 1]], np.eye(3))
        noise = np.kron([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]], np.eye(3))
        state = motion @ self.state
        covariance = motion @ self.covariance @ motion.T + _ACCELERATION_DENSITY * noise
        gain = np.linalg.solve(covariance[:3, :3] + seen.covariance, covariance[:3]).T
        self.state = state + gain @ (seen.palm - state[:3])
        self.covariance = covariance - gain @ covariance[:3]
        backward = seen.backward + np.exp(-dt / _TURNING_S) * self.backward
        self.backward = backward / max(float(lengths(backward)), 1e-9)


class HandFilter:
    """Reports only hands that were just measured. It never coasts."""

    def __init__(self, calibration_error_m: float) -> None:
        self._bias = calibration_error_m**2 * np.eye(3)
        self._tracks: list[_Track] = []
        self._numbers = itertools.count()

    def update(self, time: float, measured: list[Measurement], age: float) -> tuple[Hand, ...]:
        """The hands of images taken at `time`, which was `age` seconds ago."""
        tracks = [track for track in self._tracks if time - track.time < _MEMORY_S]
        costs = [[track.cost(time, seen.palm) for track in tracks] for seen in measured]
        known = dict(assign(np.reshape(costs, (len(measured), len(tracks)))))
        hands = []
        for index, seen in enumerate(measured):
            if index in known:
                (track := tracks[known[index]]).update(time, seen)
            else:
                tracks.append(track := _Track(next(self._numbers), time, seen))
            palm, spread = track.state[:3], track.covariance[:3, :3] + self._bias
            elbow = palm + FOREARM_M * track.backward
            hands.append(Hand(id=track.number, palm=palm, elbow=elbow, covariance=spread, age=age))
        self._tracks = tracks
        return tuple(hands)
