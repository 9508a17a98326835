"""Polynomial float32 functions, because calls into libm stop a loop from vectorising."""

from typing import Any

import numpy as np
from numpy import float32 as f32

from foresight_isaac.geometry.jit import lane_function

Lane = Any
"""One lane's float32 value."""

ZERO, HALF, ONE = f32(0), f32(0.5), f32(1)
TINY, HUGE = f32(1e-12), f32(1e9)


@lane_function
def length(x: Lane, y: Lane) -> Lane:
    """Of a vector in the plane."""
    return np.sqrt(x * x + y * y)


@lane_function
def nearest_on_step(x: Lane, y: Lane, dx: Lane, dy: Lane) -> tuple[Lane, Lane]:
    """The point nearest to the origin, of a step (dx, dy) from (x, y)."""
    along = min(max(-(x * dx + y * dy) / max(dx * dx + dy * dy, TINY), ZERO), ONE)
    return x + along * dx, y + along * dy


@lane_function
def sin_cos(angle: Lane) -> tuple[Lane, Lane]:
    """Within 1e-5 for angles in [-2π, 2π]: series at a quarter of the angle, doubled twice."""
    x = angle * f32(0.25)
    xx = x * x
    s = f32(1 / 362880) - xx * f32(1 / 39916800)
    s = x * (ONE - xx * (f32(1 / 6) - xx * (f32(1 / 120) - xx * (f32(1 / 5040) - xx * s))))
    c = f32(1 / 40320) - xx * f32(1 / 3628800)
    c = ONE - xx * (HALF - xx * (f32(1 / 24) - xx * (f32(1 / 720) - xx * c)))
    s, c = f32(2) * s * c, c * c - s * s
    return f32(2) * s * c, c * c - s * s


@lane_function
def _power_16(x: Lane) -> Lane:
    y = x * x
    y *= y
    y *= y
    return y * y


@lane_function
def normal_cdf(z: Lane) -> Lane:
    """Within 2e-6 (Abramowitz and Stegun, 26.2.19)."""
    x = min(abs(z), f32(7))
    series = f32(0.0000380036) + x * (f32(0.0000488906) + x * f32(0.0000053830))
    series = f32(0.0498673470) + x * (f32(0.0211410061) + x * (f32(0.0032776263) + x * series))
    tail = HALF * _power_16(ONE / (ONE + x * series))
    return tail if z < ZERO else ONE - tail


@lane_function
def softplus(z: Lane) -> Lane:
    """log(1 + exp(z)), within 2e-5."""
    x = min(abs(z), f32(24)) * f32(1 / 16)
    decay = _power_16(ONE / (ONE + x * (ONE + x * (HALF + x * (f32(1 / 6) + x * f32(1 / 24))))))
    t = decay / (f32(2) + decay)
    tt = t * t
    return max(z, ZERO) + t * (f32(2) + tt * (f32(2 / 3) + tt * (f32(2 / 5) + tt * f32(2 / 7))))


@lane_function
def silu(z: Lane) -> Lane:
    """z / (1 + exp(-z)), within 3e-6."""
    x = min(abs(z), f32(64)) * f32(1 / 16)
    y = f32(1 / 24) + x * (f32(1 / 120) + x * f32(1 / 720))
    y = _power_16(ONE + x * (ONE + x * (HALF + x * (f32(1 / 6) + x * y))))
    return max(z, ZERO) - abs(z) / (ONE + y)
