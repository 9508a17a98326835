"""Pairs the hands of two views by geometry alone, and places each pair in the base frame."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from foresight_isaac.core.arrays import Array, lengths
from franka_bridge.calibration.optics import triangulate
from franka_bridge.calibration.records import Cameras

WRIST, PALM = 0, np.array([0, 5, 9, 13, 17])
"""Landmark numbers. The palm is the wrist and the four knuckles."""
MAX_GAP_M = 0.02
"""A landmark whose two rays pass further apart than this is an outlier."""
_PALM_LENGTHS_M, _USUAL_PALM_M = (0.04, 0.16), 0.09
_LANDMARK_RAD, _NO_MATCH = 0.004, 1e3


@dataclass(frozen=True)
class Measurement:
    """One hand in one pair of images.

    Attributes:
        palm: [3] its centre.
        backward: [3] unit vector towards the elbow; at first, from the knuckles to the wrist.
        covariance: [3, 3] of the palm.
        cost: Metres by which the two views disagree, or the hand's size is unusual.
    """

    palm: Array
    backward: Array
    covariance: Array
    cost: float


def assign(costs: Array) -> list[tuple[int, int]]:
    """The cheapest pairs of rows and columns, of those whose cost is finite."""
    pairs = zip(*linear_sum_assignment(np.minimum(costs, _NO_MATCH)), strict=True)
    return [(int(row), int(column)) for row, column in pairs if np.isfinite(costs[row, column])]


def match(rig: Cameras, first: Array, second: Array) -> tuple[list[Measurement], list[Array]]:
    """From landmarks [N, 21, 2] in each view: the hands in both, and each view's leftovers."""
    options, costs = {}, np.full((len(first), len(second)), np.inf)
    for row, column in np.ndindex(costs.shape):
        if option := measure(rig, first[row], second[column]):
            options[row, column], costs[row, column] = option, option.cost
    pairs = assign(costs)
    lone = [np.delete(view, [p[k] for p in pairs], 0) for k, view in enumerate((first, second))]
    return [options[pair] for pair in pairs], lone


def measure(rig: Cameras, first: Array, second: Array) -> Measurement | None:
    """The hand that these landmarks [21, 2] show, unless they cannot be of one hand."""
    points, gaps = triangulate(rig.cameras, first, second)
    near_rest = lengths(points - np.median(points[PALM], axis=0)) < _PALM_LENGTHS_M[1]
    agreeing = PALM[((gaps < MAX_GAP_M) & near_rest)[PALM]]
    knuckles = agreeing[agreeing != WRIST]
    if len(agreeing) < 3 or np.median(gaps) > MAX_GAP_M:
        return None
    backward = points[WRIST] - points[knuckles].mean(0)
    length = float(lengths(backward))
    if not _PALM_LENGTHS_M[0] < length < _PALM_LENGTHS_M[1]:
        return None
    palm = points[agreeing].mean(0)
    # Each outlier left out shifts the mean by about a tenth of the palm.
    shift = 0.1 * length * (len(PALM) - len(agreeing))
    covariance = _spread(rig, palm, float(gaps[agreeing].mean())) + shift**2 * np.eye(3)
    cost = float(np.median(gaps)) + 0.1 * abs(length - _USUAL_PALM_M)
    return Measurement(palm, backward / length, covariance, cost)


def _spread(rig: Cameras, point: Array, gap: float) -> Array:
    """Each view fixes a point across its line of sight, and says nothing along it."""
    information = 1e-3 * np.eye(3)
    for camera in rig.cameras:
        sight = point - camera.pose[:3, 3]
        across = np.eye(3) - np.outer(sight, sight) / (sight @ sight)
        information += across / (_LANDMARK_RAD**2 * (sight @ sight) + gap**2)
    return np.linalg.inv(information)
