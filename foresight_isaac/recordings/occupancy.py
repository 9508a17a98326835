"""Walls from a list of occupied points, as NavWareSet gives for each scene."""

from pathlib import Path

import numpy as np
import shapely

from foresight_isaac.core.arrays import Array, checked
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.files import read_json

_MAX_POINTS = 200_000
_PADDING_M, _TOLERANCE_M, _REACH_M = 0.1, 0.08, 2.0


def read_walls(path: Path, visited: Array) -> Array:
    """Segments [W, 4] round the occupied points that are within 2 m of where people went [M, 2].

    The file is a JSON list of objects with an x and a y, in metres.
    """
    entries = read_json(path, max_megabytes=20)
    try:
        points = checked("points", [[point["x"], point["y"]] for point in entries], -1, 2)
    except (ValueError, KeyError, TypeError):
        raise InputError(
            f'{path}: expected a JSON list of points like {{"x": 1.5, "y": 2}}'
        ) from None
    if len(points) > _MAX_POINTS:
        raise InputError(f"{path}: more than the limit of {_MAX_POINTS} points")
    area = shapely.LineString(visited).convex_hull.buffer(_REACH_M)
    near = points[shapely.contains_xy(area, *points.T)]
    if not len(near):
        raise InputError(f"{path}: no point is within {_REACH_M:g} m of the recorded people")
    solids = shapely.union_all(shapely.buffer(shapely.points(near), _PADDING_M, quad_segs=2))
    rings = shapely.get_rings(shapely.get_parts(solids.simplify(_TOLERANCE_M)))
    # Gaps inside an obstacle are dropped, but a room is kept.
    kept = [ring for ring in rings if not ring.is_ccw or shapely.Polygon(ring).area > 1]
    corners = map(shapely.get_coordinates, kept)
    return np.concatenate([np.hstack([ring[:-1], ring[1:]]) for ring in corners]).round(2)
