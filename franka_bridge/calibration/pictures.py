"""Pictures [H, W, 3] of residuals, blue first."""

import itertools
from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.solids import Solid
from franka_bridge.calibration.poses import pose_of, transform

INK, GOOD, BAD = (50, 50, 50), (190, 120, 30), (40, 40, 220)
_WIDTH, _MAGNIFIED = 1200, 20
_CORNERS = np.array(list(itertools.product((-0.5, 0.5), repeat=3)))
_EDGES = [(a, a | bit) for a in range(8) for bit in (1, 2, 4) if not a & bit]


def write(image: Array, text: str, x: float, y: float, colour: tuple[int, ...] = INK) -> None:
    """A line of text, from its lower left corner."""
    cv2.putText(
        image, text, (int(x), int(y)), cv2.FONT_HERSHEY_SIMPLEX, 0.55, colour, 1, cv2.LINE_AA
    )


def titled(image: Array, title: str) -> Array:
    """The image under a white strip of text."""
    strip = np.full((32, image.shape[1], 3), 255, np.uint8)
    write(strip, title, 10, 22)
    return np.vstack([strip, image])


def stacked(rows: Sequence[Sequence[Array]]) -> Array:
    """Rows of panels, scaled to one width."""
    strips = []
    for panels in rows:
        height = round(_WIDTH / sum(panel.shape[1] / panel.shape[0] for panel in panels))
        sizes = [(round(height * panel.shape[1] / panel.shape[0]), height) for panel in panels]
        strip = np.hstack([cv2.resize(*pair) for pair in zip(panels, sizes, strict=True)])
        strips.append(cv2.resize(strip, (_WIDTH, height)))
    return np.vstack(strips)


def residual_bars(title: str, residuals: Mapping[int, float], limit: float) -> Array:
    """A bar for each view's residual in metres, and a line at the limit on their RMS."""
    image, floor = np.full((300, _WIDTH, 3), 255, np.uint8), 270
    scale, step = 240 / max(limit, *residuals.values()), (_WIDTH - 160) / len(residuals)
    for index, (view, residual) in enumerate(residuals.items()):
        left, top = 20 + index * step, int(floor - scale * residual)
        colour = BAD if residual > limit else GOOD
        cv2.rectangle(image, (int(left), top), (int(left + 0.7 * step), floor), colour, -1)
        write(image, f"{1000 * residual:.1f}", left, top - 6)
        write(image, str(view), left, floor + 20)
    level = int(floor - scale * limit)
    cv2.line(image, (10, level), (_WIDTH - 140, level), INK)
    write(image, f"RMS limit {1000 * limit:g}", _WIDTH - 130, level + 5)
    return titled(image, f"{title} (mm)")


def corner_errors(grey: Array, pixels: Array, errors: Array) -> Array:
    """Every corner [N, 2] that a camera found, with its reprojection error [N, 2]."""
    scale = _WIDTH / 2 / grey.shape[1]
    small = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    image = cv2.cvtColor(small // 3 + 170, cv2.COLOR_GRAY2BGR)
    lines = np.rint(scale * np.stack([pixels, pixels + _MAGNIFIED * errors], 1)).astype(np.int32)
    cv2.polylines(image, list(lines), False, BAD, 1, cv2.LINE_AA)
    for start, _ in lines:
        cv2.circle(image, start.tolist(), 1, GOOD, -1)
    return titled(image, f"Corners of all views, and their errors x{_MAGNIFIED}")


def scene_plan(
    points: Array, gaps: Array, lumps: list[Array], solids: Sequence[Solid], full_scale: float
) -> Array:
    """Points [N, 3] coloured by their distance [N] from the solids, from above and the front."""
    boxes = [transform(pose_of(solid), _CORNERS * solid.size) for solid in solids]
    shown = np.vstack([*boxes[1:], *lumps])
    middle, side = (shown.min(0) + shown.max(0)) / 2, _WIDTH // 2
    scale = 0.85 * side / np.ptp(shown, axis=0).max()
    shades = (255 * np.minimum(np.abs(gaps) / full_scale, 1)).astype(np.uint8)
    colours = cv2.applyColorMap(np.arange(256, dtype=np.uint8), cv2.COLORMAP_VIRIDIS)[0, shades]
    panels = []
    for title, up, away in (("From above", 0, -points[:, 2]), ("From the arm", 2, points[:, 0])):

        def flat(xyz: Array, up: int = up) -> Array:
            return np.rint(side / 2 - scale * (xyz - middle)[:, [1, up]]).astype(np.int32)

        image, order = np.full((side, side, 3), 255, np.uint8), np.argsort(-away)
        order = order[((flat(points[order]) >= 0) & (flat(points[order]) < side)).all(1)]
        image[*flat(points[order]).T[::-1]] = colours[order]
        cv2.polylines(
            image, [flat(box)[list(e)] for box in boxes for e in _EDGES], False, (0, 150, 255)
        )
        for lump in lumps:
            image[*flat(lump).T[::-1]] = BAD
            cv2.circle(image, flat(lump).mean(0).astype(int).tolist(), 24, BAD, 2, cv2.LINE_AA)
        panels.append(titled(image, title))
    legend = f"Points: purple on a solid, yellow {1000 * full_scale:g} mm off, red unexplained"
    return titled(np.hstack(panels), f"{legend}. Orange: each fitted solid's box.")
