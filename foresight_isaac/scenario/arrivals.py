"""Who appears when, and what each will do, whatever the robot does."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from foresight_isaac.core.arrays import Array, unit_circle
from foresight_isaac.core.settings import SettingError
from foresight_isaac.geometry.polyline import arclength
from foresight_isaac.geometry.routes import Roadmap
from foresight_isaac.scenario.crowd import FlowCfg, Trip
from foresight_isaac.scenario.trips import draw_route

MAX_ARRIVALS = 20_000
GROUP_GAP_M = 0.2
"""Between the shoulders of neighbours in a group."""
_STOP_S, _TURN_S, _TURN_RAD = (1.0, 3.0), (1.0, 2.0), (math.pi / 3, math.pi)
_PATIENCE = 3
"""Whims are drawn for this many times the length of an unhindered trip."""


class Whim(NamedTuple):
    """For a spell, the preferred velocity is multiplied by `factor`: 0 stops, and 1j turns left."""

    begin: float
    end: float
    factor: complex


@dataclass(frozen=True)
class Arrival:
    """A simulated person, due at `time`. Compliance 0 ignores the robot, and 1 gives way.

    Those with the same `group` keep together; it is the index of the first of them.
    """

    time: float
    start: Array
    goal: Array
    speed: float
    compliance: float
    group: int
    whims: tuple[Whim, ...]


def schedule(
    flows: tuple[FlowCfg, ...], roadmap: Roadmap, until: float, rng: Generator
) -> list[Arrival]:
    """Everyone due before `until`. A respawn is due when its forerunner would finish unhindered."""
    arrivals: list[Arrival] = []
    taken = np.empty((0, 2))
    for index, flow in enumerate(flows):
        key = f"crowd.flows[{index}]"
        later = flow if flow.inflow is None else Trip(start=flow.inflow, goal=flow.goal)
        for size, stream in _parties(flow, rng):
            time, first = _draw_number(flow.due_s, stream), True
            while time < until:
                slots = _formation(size, roadmap.radius, standing=not np.any(flow.speed))
                trip, others = (flow, taken) if first else (later, None)
                route = draw_route(trip, key, roadmap, stream, others, np.abs(slots).max())
                speed = _draw_number(flow.speed, stream)
                compliance = _draw_number(flow.compliance, stream)
                duration = max(arclength(route)[-1] / speed, 1.0) if speed else math.inf
                walking = min(time + _PATIENCE * duration, until) if speed else time
                whims = tuple(_whims(flow, time, walking, stream))
                starts, group = _placed(slots, route[0], route[1] - route[0]), len(arrivals)
                goals = _placed(slots, route[-1], route[-1] - route[-2])
                for start, goal in zip(starts, goals, strict=True):
                    arrivals.append(Arrival(time, start, goal, speed, compliance, group, whims))
                if len(arrivals) > MAX_ARRIVALS:
                    raise SettingError(key, f"more than {MAX_ARRIVALS} arrivals within timeout_s")
                taken = np.vstack([taken, starts]) if first else taken
                time, first = time + duration if flow.respawn else math.inf, False
    return arrivals


def _parties(flow: FlowCfg, rng: Generator) -> Iterator[tuple[int, Generator]]:
    """The size of each group, and its own random stream. The last takes whoever is left."""
    left, (least, most) = flow.count, (np.min(flow.group), np.max(flow.group))
    for stream in rng.spawn(flow.count):
        size = min(int(stream.integers(least, most + 1) if least < most else most), left)
        left -= size
        if size:
            yield size, stream


def _formation(size: int, radius: float, standing: bool) -> Array:
    """Complex offsets [size] from a group's centre, with the real axis ahead."""
    spacing = 2 * radius + GROUP_GAP_M
    if standing and size > 2:
        return unit_circle(size) @ [1, 1j] * spacing / (2 * math.sin(math.pi / size))
    return 1j * spacing * (np.arange(size) - (size - 1) / 2)


def _placed(slots: Array, centre: Array, ahead: Array) -> Array:
    offsets = slots * np.exp(1j * math.atan2(ahead[1], ahead[0]))
    return centre + offsets.view(np.float64).reshape(-1, 2)


def _whims(flow: FlowCfg, time: float, until: float, rng: Generator) -> Iterator[Whim]:
    """Stops and turns, as a Poisson process over the time spent walking normally."""
    rate = flow.stops_per_min + flow.turns_per_min
    while rate and (time := time + rng.exponential(60 / rate)) < until:
        if rng.random() * rate < flow.stops_per_min:
            whim = Whim(time, time + rng.uniform(*_STOP_S), 0)
        else:
            angle = rng.choice([-1, 1]) * rng.uniform(*_TURN_RAD)
            whim = Whim(time, time + rng.uniform(*_TURN_S), np.exp(1j * angle))
        yield whim
        time = whim.end


def _draw_number(span: float | tuple[float, float], rng: Generator) -> float:
    return float(rng.uniform(min(span), max(span))) if isinstance(span, tuple) else span
