"""Finds what the hand model cannot: a glove, a held box, a head.

Each camera keeps a picture of the empty scene. A cell of the workspace is suspect when it has
changed in one view, and the other view cannot clear it: there it has changed too, or is hidden.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.core.solids import Solid
from franka_bridge.calibration.optics import locate, project
from franka_bridge.calibration.poses import transform
from franka_bridge.calibration.rays import ranges_to
from franka_bridge.calibration.records import PlacedCamera

SETTLE_S = 1.0
_CELL_M, _MOST_CELLS, _FEWEST_CELLS, _WIDTH = 0.025, 200_000, 4, 214
# In log intensity. Shadows change brightness a little and hue hardly at all.
_BRIGHTNESS, _HUE, _EXPOSURE, _DARK_LEVEL = 0.4, 0.18, 0.35, 20
_LEARNING_RATE = 0.01


class _View:
    """One camera's picture of the empty scene, and the pixel that shows each cell."""

    def __init__(self, camera: PlacedCamera, cells: Array, solids: Sequence[Solid]) -> None:
        self._camera, (width, height) = camera, camera.lens.size
        self._scale = _WIDTH / width
        self._shape = round(height * self._scale), _WIDTH
        self._pixels, self.sees = self._lookup(cells)
        offsets = cells - camera.pose[:3, 3]
        distances = lengths(offsets)
        walls = ranges_to(solids, camera.pose[:3, 3], offsets / distances[:, None])
        self.sees &= walls.min(0, initial=np.inf) > distances
        self._empty = np.zeros((*self._shape, 3), np.float32)
        self._known = self._open = self.changed = np.zeros(self._shape, bool)
        self._now = self._empty

    def look(self, image: Array, spheres: Array) -> None:
        """Find what has changed outside the spheres [S, 4]."""
        halved = cv2.resize(image, None, fx=2 * self._scale, fy=2 * self._scale)
        small = cv2.resize(halved, self._shape[::-1], interpolation=cv2.INTER_AREA)
        self._now, self._open = np.log(small + np.float32(_DARK_LEVEL)), self._outside(spheres)
        judged, difference = self._known & self._open, self._now - self._empty
        if len(sample := difference[::4, ::4][judged[::4, ::4]]):
            exposure = np.median(sample, axis=0).clip(-_EXPOSURE, _EXPOSURE)
            self._now, difference = self._now - exposure, difference - exposure
        blue, green, red = cv2.split(difference)
        hue = np.maximum(np.abs(red - green), np.abs(blue - green))
        differs = judged & ((hue > _HUE) | (np.abs(blue + green + red) > 3 * _BRIGHTNESS))
        self.changed = cv2.morphologyEx(differs.view(np.uint8), cv2.MORPH_OPEN, None).view(bool)

    def shows(self, points: Array) -> Array:
        """Whether each point [N, 3] lies on a changed pixel."""
        pixels, shown = self._lookup(points)
        return shown & self.changed.ravel()[pixels]

    def cells(self, explained: Array) -> tuple[Array, Array]:
        """Which cells [N] have changed outside these further spheres, and which are empty."""
        empty = self._known & self._open & ~self.changed
        self.changed = self.changed & self._outside(explained)
        changed, clear = (mask.ravel()[self._pixels] & self.sees for mask in (self.changed, empty))
        return changed, clear

    def learn(self) -> None:
        """Follow slow changes of light, and take in what the arm has uncovered."""
        rates = np.where(self._known, np.float32(_LEARNING_RATE), 1) * (self._open & ~self.changed)
        self._empty += rates[..., None] * (self._now - self._empty)
        self._known = self._known | self._open

    def start_again(self) -> None:
        """Take the last image as the empty scene."""
        self._empty, self._known = self._now.copy(), self._open

    def _lookup(self, points: Array) -> tuple[Array, Array]:
        """Each point's index [N] in the flattened small image, and whether it is in the picture."""
        pixels, shown = locate(self._camera, points)
        columns, rows = (np.where(shown[:, None], pixels, 0) * self._scale).astype(int).T
        return np.minimum(rows, self._shape[0] - 1) * _WIDTH + columns, shown

    def _outside(self, spheres: Array) -> Array:
        """Pixels that none of the spheres [S, 4] covers."""
        camera, mask = self._camera, np.ones(self._shape, np.uint8)
        local = transform(np.linalg.inv(camera.pose), spheres[:, :3])
        ahead = local[:, 2] > 0.6 * lengths(local)
        local, radii = local[ahead], spheres[ahead, 3]
        # Off the axis, a sphere's image stretches.
        radii = radii * lengths(local) / local[:, 2] ** 2 * camera.lens.focal[0]
        circles = self._scale * np.column_stack([project(camera.lens, local), radii])
        for x, y, radius in np.rint(circles).clip(-1e4, 1e4).astype(int).tolist():
            cv2.circle(mask, (x, y), radius, 0, -1)
        return mask.view(bool)


class Foreground:
    """Watches the box [2, 3] between two corners.

    Attributes:
        coverage: The shares of its free cells that no camera, one and both can see.
    """

    def __init__(
        self, cameras: Sequence[PlacedCamera], box: Array, solids: Sequence[Solid]
    ) -> None:
        step = max(_CELL_M, (np.prod(box[1] - box[0]) / _MOST_CELLS) ** (1 / 3))
        axes = (np.arange(low + step / 2, high, step) for low, high in box.T)
        cells = np.stack(np.meshgrid(*axes), -1).reshape(-1, 3)
        for solid in solids:
            cells = cells[solid.distance(cells) > step / 2]
        self._views = [_View(camera, cells, solids) for camera in cameras]
        watchers = np.sum([view.sees for view in self._views], axis=0)
        self.coverage = np.bincount(watchers, minlength=3) / max(len(cells), 1)
        self._still_since: float | None = None
        self._settled = False

    @property
    def changed(self) -> list[Array]:
        """Each camera's small mask of what it last found changed."""
        return [view.changed for view in self._views]

    def look(self, images: Sequence[Array], known: Array) -> None:
        """Take in both images, less the spheres [S, 4] round the arm and the object."""
        for view, image in zip(self._views, images, strict=True):
            view.look(image, known)

    def in_silhouettes(self, points: Array) -> Array:
        """Whether each point [N, 3] lies on something new in both of those images."""
        return self._views[0].shows(points) & self._views[1].shows(points)

    def unexplained(self, time: float, hands: Array, busy: bool) -> bool:
        """Whether those images show something that the hands' spheres [S, 4] do not cover.

        It is true until the scene has been still, and not `busy` with a hand, for `SETTLE_S`.
        """
        (changed_a, clear_a), (changed_b, clear_b) = (view.cells(hands) for view in self._views)
        if not self._settled:
            if self._still_since is None or busy or changed_a.any() or changed_b.any():
                self._still_since = time
                for view in self._views:
                    view.start_again()
            self._settled = time - self._still_since >= SETTLE_S
            return not self._settled
        found = np.count_nonzero(changed_a & ~clear_b | changed_b & ~clear_a) >= _FEWEST_CELLS
        for view in () if found or busy else self._views:
            view.learn()
        return bool(found)
