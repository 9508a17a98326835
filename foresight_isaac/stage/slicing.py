"""Colliders as a base meets them: the outline, from above, of all that lies within its height."""

import numpy as np
import shapely

from foresight_isaac.core.arrays import Array
from foresight_isaac.scenario.site import BaseSiteCfg
from foresight_isaac.stage.colliders import Collider

_PROP_M = 0.5
"""A mesh whose slice is smaller than this counts as its convex hull."""
_CRACK_M = 0.1
"""Gaps narrower than this are filled."""
_MITRE = {"join_style": "mitre", "mitre_limit": 1.5}
_SQUARE = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])


def footprint(colliders: list[Collider], site: BaseSiteCfg) -> shapely.Geometry:
    """Polygons that cover everything between `site.step` and `site.height`."""
    covered = shapely.union_all([shapely.union_all(_shadows(each, site)) for each in colliders])
    filled = covered.buffer(_CRACK_M / 2, **_MITRE).buffer(-_CRACK_M / 2, **_MITRE)
    # The union restores any sharp corner that filling has cut.
    return shapely.union(covered, filled).simplify(0.9 * site.tolerance)


def outline(covered: shapely.Geometry, site: BaseSiteCfg) -> Array:
    """Walls [W, 4] round a footprint. The edge of `site.region` is a wall too."""
    if site.region is not None:
        covered = shapely.box(*site.region).difference(covered)
    rings = [np.array(ring.coords) for ring in shapely.get_rings(shapely.get_parts(covered))]
    walls = np.vstack([np.empty((0, 4)), *(np.hstack([r[:-1], r[1:]]) for r in rings)]).round(4)
    return walls[(walls[:, :2] != walls[:, 2:]).any(1)]


def _shadows(collider: Collider, site: BaseSiteCfg) -> Array:
    """Convex polygons whose union covers the collider's slice, and `site.tolerance` round it."""
    heights, low, high = collider.vertices[:, 2], site.step, site.height
    is_clear = heights.max() < low or heights.min() > high
    if is_clear or not len(points := _clip(collider.triangles, low, high)):
        return np.empty(0, object)
    is_one = collider.faces is None or np.ptp(points, axis=(0, 1)).max() < _PROP_M
    grown = (points[:, :, None] + site.tolerance * _SQUARE).round(6)
    return shapely.convex_hull(
        shapely.linestrings(grown.reshape(1 if is_one else len(points), -1, 2))
    )


def _clip(triangles: Array, low: float, high: float) -> Array:
    """Points [F, 6, 2] whose hull is the part of each triangle between two heights."""
    heights = triangles[..., 2]
    starts = triangles[(heights.max(1) >= low) & (heights.min(1) <= high)]
    ends = np.roll(starts, -1, axis=1)
    rise = ends[..., 2] - starts[..., 2]
    points = []
    for corners in (starts, ends):
        missing = corners[..., 2].clip(low, high) - corners[..., 2]
        share = np.divide(missing, rise, out=np.zeros_like(rise), where=rise != 0)
        points.append((corners + share[..., None] * (ends - starts))[..., :2])
    edges, spans = np.stack(points, axis=2), np.stack([starts[..., 2], ends[..., 2]])
    crossing = (spans.max(0) >= low) & (spans.min(0) <= high)
    spare = edges[np.arange(len(edges)), crossing.argmax(1)]
    return np.where(crossing[..., None, None], edges, spare[:, None]).reshape(-1, 6, 2)
