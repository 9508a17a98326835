"""A maze scenario with its boxes, start and goal drawn."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

import numpy as np
import shapely
from numpy.random import Generator

from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.core.settings import SettingError
from foresight_isaac.geometry.planar import wall_distance
from foresight_isaac.geometry.routes import Roadmap
from foresight_isaac.scenario.crowd import Point
from foresight_isaac.scenario.crowd_layout import CrowdLayout
from foresight_isaac.scenario.maze import MazeCfg, MazeScenario

PROBLEMS_PER_MAZE = 20
_BOXES, _TRIP, TRAINING = range(3)
"""Spawn keys. They keep the random numbers of training apart from those of every seed."""
_CORNERS = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])
ROOM = 0.1
"""Metres that a drawn start or goal keeps between the robot and the walls."""
_TRIES = 200


class Maze:
    """The floor that `boxes` [B, 4] leave free, its outline `walls` [W, 4], and routes on it."""

    def __init__(self, size: tuple[float, float], boxes: Array, radius: float) -> None:
        self.size, self.radius = np.array(size), radius
        blocked = shapely.union_all(shapely.box(*boxes.T), grid_size=1e-6)
        self._floor = shapely.box(0, 0, *size).difference(blocked).simplify(0)
        rings = map(shapely.get_coordinates, shapely.get_rings(shapely.get_parts(self._floor)))
        self.walls = np.vstack([np.empty((0, 4)), *(np.hstack([r[:-1], r[1:]]) for r in rings)])
        self.roadmap = Roadmap(self.walls, radius)

    def fits(self, point: Array, room: float = 0.0) -> bool:
        """Whether the robot can stand at a point [2] with `room` to spare."""
        clear = wall_distance(point[0], point[1], self.walls) > self.radius + room
        return bool(clear and shapely.contains_xy(self._floor, *point))


def draw_maze_layout(scenario: MazeScenario, seed: int) -> CrowdLayout:
    """Twenty seeds in a row share a maze, each with its own trip."""
    maze = _numbered_maze(scenario.maze, scenario.robot.radius, seed // PROBLEMS_PER_MAZE)
    start, goal = _draw_trip(scenario, maze, stream(_TRIP, seed))
    return CrowdLayout(
        scenario=scenario,
        walls=maze.walls.copy(),
        start=start,
        goal=goal,
        roadmap=maze.roadmap,
        arrivals=[],
        replayed=[],
    )


def stream(purpose: int, seed: int) -> Generator:
    """Random numbers that no other purpose or seed shares."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(purpose,)))


def draw_boxes(cfg: MazeCfg, rng: Generator) -> Array:
    """Squares [B, 4], alone or in L-shapes, with `gap` between any two pieces."""
    l_shapes = rng.integers(min(cfg.l_shapes), max(cfg.l_shapes) + 1)
    for _ in range(_TRIES):
        pieces = [np.delete(_CORNERS, rng.integers(4), axis=0) for _ in range(l_shapes)]
        pieces += [_CORNERS[:1]] * (cfg.squares - 3 * l_shapes)
        if (corners := _scatter(pieces, cfg, rng)) is not None:
            return np.hstack([corners, corners + cfg.side])
    problem = f"{cfg.squares} squares of side {cfg.side:g} m do not fit, {cfg.gap:g} m apart"
    raise SettingError("maze", f"{problem}; raise size, or lower squares, side or gap")


@lru_cache(maxsize=4)
def _numbered_maze(cfg: MazeCfg, radius: float, number: int) -> Maze:
    boxes = draw_boxes(cfg, stream(_BOXES, number)) if cfg.boxes is None else cfg.boxes
    return Maze(cfg.size, np.reshape(boxes, (-1, 4)), radius)


def _scatter(pieces: list[Array], cfg: MazeCfg, rng: Generator) -> Array | None:
    """Lower corners [B, 2] of the squares, or None if those placed first leave no room."""
    placed = np.empty((0, 2))
    for cells in pieces:
        play = np.array(cfg.size) - 2 * cfg.gap - cfg.side * (cells.max(0) + 1)
        tries = cfg.gap + rng.random((_TRIES, 1, 2)) * play + cfg.side * cells
        apart = np.abs(tries[:, :, None] - placed).max(-1) >= cfg.side + cfg.gap
        fitting = tries[apart.all((1, 2))]
        if play.min() < 0 or not len(fitting):
            return None
        placed = np.vstack([placed, fitting[0]])
    return placed


def _draw_trip(scenario: MazeScenario, maze: Maze, rng: Generator) -> tuple[Array, Array]:
    given = {"start": scenario.robot.start, "goal": scenario.robot.goal}
    for key, point in given.items():
        if point is not None and not maze.fits(np.array(point)):
            problem = f"is off the floor, in a box or within {maze.radius:g} m of a wall"
            raise SettingError(f"robot.{key}", f"{list(point)} {problem}")
    if None not in given.values():
        return np.array(given["start"]), np.array(given["goal"])
    least = scenario.maze.min_trip * float(lengths(maze.size))
    places = _distant_places(given["start"], given["goal"], least, maze, rng)
    for start, goal in islice(places, _TRIES):
        if maze.roadmap.route(start, goal, maze.roadmap.costs_to(goal)) is not None:
            return start, goal
    problem = f"found no two places {least:.3g} m apart with a way between them"
    raise SettingError("maze.min_trip", f"{problem}; lower it, or give robot.start and robot.goal")


def _distant_places(
    start: Point | None, goal: Point | None, least: float, maze: Maze, rng: Generator
) -> Iterator[list[Array]]:
    """Starts and goals at least `least` metres apart. Those that are None are drawn."""
    for _ in range(25 * _TRIES):
        ends = [
            rng.random(2) * maze.size if end is None else np.array(end) for end in (start, goal)
        ]
        drawn = (end for end, given in zip(ends, (start, goal), strict=True) if given is None)
        if lengths(ends[1] - ends[0]) >= least and all(maze.fits(end, ROOM) for end in drawn):
            yield ends
