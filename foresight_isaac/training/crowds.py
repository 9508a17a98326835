"""Random crowd scenes to learn from. None is a built-in scenario."""

import numpy as np
from numpy.random import Generator

from foresight_isaac.core.arrays import Array
from foresight_isaac.scenario.crowd import CrowdScenario
from foresight_isaac.scenario.crowd_layout import CrowdLayout, draw_crowd_layout


def random_layout(rng: Generator, duration_s: float) -> CrowdLayout:
    """A plaza, corridor, doorway or junction, at any angle, with any kind of crowd."""
    walls, mouths = (_plaza, _corridor, _junction, _junction)[rng.integers(4)](rng)
    regions = [np.concatenate([centre - half, centre + half]).tolist() for centre, half in mouths]
    pace, whimsical = rng.uniform(0.55, 1.4), rng.random() < 0.25
    walkers = {
        "count": int(rng.integers(18, 40) if rng.random() < 0.2 else rng.integers(3, 18)),
        "between": regions,
        "speed": [0.7 * pace, 1.25 * pace],
        "compliance": [[0.0, 0.0], [0.0, 1.0], [1.0, 1.0]][rng.integers(3)],
        "respawn": True,
        "due_s": [0, rng.uniform(0, 8)],
        "stops_per_min": whimsical * rng.uniform(0, 6),
        "turns_per_min": whimsical * rng.uniform(0, 6),
    }
    flows, open_ground = [walkers], len(walls) == 0
    if rng.random() < 0.3:
        flows.append(walkers | {"count": int(rng.integers(2, 9)), "group": [2, 2 + open_ground]})
    if rng.random() < 0.3:
        middle = [-3, -3, 3, 3] if open_ground else [-0.8, -0.8, 0.8, 0.8]
        count, group = int(rng.integers(1, 9 if open_ground else 3)), [1, 4 if open_ground else 1]
        flows.append({"count": count, "start": middle, "goal": middle, "speed": 0, "group": group})
    crowd = {
        "model": str(rng.choice(["orca", "social-force", "srfm"], p=[0.6, 0.25, 0.15])),
        "radius": rng.uniform(0.22, 0.32),
        "flows": flows,
    }
    table = {"timeout_s": duration_s, "walls": walls, "robot": {"between": regions}, "crowd": crowd}
    return draw_crowd_layout(CrowdScenario.from_table(table), int(rng.integers(2**32)))


Scene = tuple[Array, list[tuple[Array, float]]]
"""Walls [W, 4], and the centre and half-width of each square where people come and go."""


def _direction(angle: float) -> Array:
    return np.array([np.cos(angle), np.sin(angle)])


def _plaza(rng: Generator) -> Scene:
    angles = rng.uniform(0, np.pi) + np.linspace(0, 2 * np.pi, rng.integers(2, 7), endpoint=False)
    return np.empty((0, 4)), [(rng.uniform(5, 9) * _direction(angle), 2.0) for angle in angles]


def _corridor(rng: Generator) -> Scene:
    angle, half_width, reach = rng.uniform(0, np.pi), rng.uniform(1.3, 3.2), rng.uniform(7, 13)
    along, across = _direction(angle), _direction(angle + np.pi / 2)
    walls = []
    door = rng.uniform(0.7, 1.1) if rng.random() < 0.3 else None
    for side in (across, -across):
        walls.append([*(side * half_width - along * reach), *(side * half_width + along * reach)])
        if door:
            walls.append([*(side * door), *(side * half_width)])
    mouths = [(sign * along * (reach - 1), 0.6 * half_width) for sign in (-1, 1)]
    return np.array(walls), mouths


def _junction(rng: Generator) -> Scene:
    arms, half_width, reach = rng.choice([3, 3, 4]), rng.uniform(1.2, 2.4), rng.uniform(5, 10)
    angles = np.linspace(0, 2 * np.pi, arms, endpoint=False) + rng.uniform(0, 2 * np.pi)
    angles += rng.uniform(-0.35, 0.35, arms)
    walls = []
    for right, left in zip(angles, [*angles[1:], angles[0] + 2 * np.pi], strict=True):
        corner = _direction((right + left) / 2) * half_width / np.sin((left - right) / 2)
        for angle, turn in ((right, np.pi / 2), (left, -np.pi / 2)):
            walls.append(
                [*corner, *(reach * _direction(angle) + half_width * _direction(angle + turn))]
            )
    mouths = [((reach - 0.5) * _direction(angle), 0.55 * half_width) for angle in angles]
    return np.array(walls), mouths
