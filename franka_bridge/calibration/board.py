"""The printed ChArUco board and the fixed markers: drawing them, and finding them in images."""

from pathlib import Path
from typing import Annotated, Any, NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.errors import InputError, unknown
from foresight_isaac.core.files import atomic
from foresight_isaac.core.settings import SettingError, Settings, Within
from franka_bridge.calibration.poses import from_vector
from franka_bridge.calibration.records import Lens

MARKER_IDS = (48, 49)
BUMP_RAD = 0.005
"""A fixed marker that shifts by this angle, 5 mm at a metre, means that its webcam has moved."""
_MARKER_DICTIONARY, _MARKER_MM = "4X4_50", 100
_DICTIONARIES = [name[5:] for name in dir(cv2.aruco) if name.startswith("DICT_")]
_PAGE_MM, _DOTS_PER_MM = (279, 210), 10  # Fits both A4 and Letter.
_FEWEST_CORNERS = 8

Count = Annotated[int, Within(4, 20)]
Length = Annotated[float, Within(0.004, 0.3)]


class Corners(NamedTuple):
    """A board's inner corners in one image: numbers [N], board-frame points [N, 3] and pixels."""

    ids: Array
    points: Array
    pixels: Array


class NoBoardError(InputError):
    """The image does not show enough of the board."""


class Board(Settings):
    """A ChArUco board. The default is the one that `write_sheets` prints."""

    squares: tuple[Count, Count] = (7, 5)
    square_m: Length = 0.034
    marker_share: Annotated[float, Within(0.3, 0.95)] = 0.75
    dictionary: str = "4X4_50"
    legacy: bool = False

    def check(self) -> None:
        if self.dictionary not in _DICTIONARIES:
            raise SettingError("dictionary", unknown("name", self.dictionary, _DICTIONARIES))

    def draw(self, square_pixels: int) -> Array:
        """A grey image with no border."""
        return self._pattern().generateImage([count * square_pixels for count in self.squares])

    def find(self, image: Array) -> Corners:
        """The corners in an image, or `NoBoardError` with what to try."""
        pattern = self._pattern()
        pixels, ids, _, markers = cv2.aruco.CharucoDetector(pattern).detectBoard(image)
        if ids is not None and len(ids) >= _FEWEST_CORNERS:
            points = np.array(pattern.getChessboardCorners(), np.float64)[ids.ravel()]
            if np.linalg.matrix_rank(points - points[0], tol=1e-4) == 2:
                return Corners(ids.ravel(), points, pixels.reshape(-1, 2).astype(np.float64))
        if ids is None and markers is not None and len(markers) >= _FEWEST_CORNERS:
            raise NoBoardError(
                "the board's markers show but not its corners; check --squares, and try "
                f"{'without ' * self.legacy}--legacy-board, which many bought boards need"
            )
        raise NoBoardError("too little of the board shows")

    def _pattern(self) -> Any:
        marker_m, codes = self.marker_share * self.square_m, _dictionary(self.dictionary)
        pattern = cv2.aruco.CharucoBoard(self.squares, self.square_m, marker_m, codes)
        pattern.setLegacyPattern(self.legacy)
        return pattern


def board_pose(corners: Corners, lens: Lens) -> Array:
    """`camera_from_board` [4, 4]."""
    optics = lens.matrix, np.array(lens.distortion)
    _, turn, shift = cv2.solvePnP(corners.points, corners.pixels, *optics)
    return from_vector(np.concatenate([turn.ravel(), shift.ravel()]))


def draw_marker(number: int, side_pixels: int) -> Array:
    """A grey image of a fixed marker, with no border."""
    return cv2.aruco.generateImageMarker(_dictionary(_MARKER_DICTIONARY), number, side_pixels)


def find_markers(image: Array) -> dict[int, Array]:
    """Corner pixels [4, 2] of each fixed marker that shows."""
    options = cv2.aruco.DetectorParameters()
    options.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_SUBPIX
    detector = cv2.aruco.ArucoDetector(_dictionary(_MARKER_DICTIONARY), options)
    corners, ids, _ = detector.detectMarkers(image)
    found = zip([] if ids is None else ids.ravel().tolist(), corners, strict=True)
    return {number: pixels.reshape(4, 2) for number, pixels in found if number in MARKER_IDS}


def write_sheets(path: Path) -> None:
    """A PDF at true size: the board, and then a page for each fixed marker."""
    board = Board()
    square_mm = round(board.square_m * 1000)
    caption = f"Print at 100%, and glue flat. Seven squares must measure {7 * square_mm} mm."
    pages = [_page(board.draw(square_mm * _DOTS_PER_MM), caption)]
    for number in MARKER_IDS:
        caption = f"Marker {number}. Fix it where a webcam always sees it; keep a white border."
        pages.append(_page(draw_marker(number, _MARKER_MM * _DOTS_PER_MM), caption))
    with atomic(path) as partial:
        dpi = 25.4 * _DOTS_PER_MM
        pages[0].save(partial, "PDF", resolution=dpi, save_all=True, append_images=pages[1:])


def _page(pattern: Array, caption: str) -> Image.Image:
    width, height = (side * _DOTS_PER_MM for side in _PAGE_MM)
    page = Image.new("1", (width, height), 1)
    left, top = (width - pattern.shape[1]) // 2, (height - pattern.shape[0]) // 2
    page.paste(Image.fromarray(pattern > 127), (left, top))
    ImageDraw.Draw(page).text((width / 2, height - 110), caption, 0, anchor="mm", font_size=40)
    return page


def _dictionary(name: str) -> Any:
    return cv2.aruco.getPredefinedDictionary(getattr(cv2.aruco, f"DICT_{name}"))
