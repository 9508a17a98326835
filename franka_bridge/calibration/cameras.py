"""Both webcams' lenses and poses, from views of a board that the gripper holds.

The arm's kinematics place the board in every view, so one adjustment finds both lenses, both
poses in the base frame and the board's grip, and needs neither the wrist camera nor an exact print.
"""

from dataclasses import replace

import cv2
import numpy as np
from scipy.optimize import approx_fprime, least_squares

from foresight_isaac.cli.output import note
from foresight_isaac.core.arrays import Array, lengths
from franka_bridge.calibration import hand_eye
from franka_bridge.calibration.board import (
    BUMP_RAD,
    Corners,
    NoBoardError,
    board_pose,
    find_markers,
)
from franka_bridge.calibration.captures import SavedCapture
from franka_bridge.calibration.optics import project, triangulate
from franka_bridge.calibration.outcome import Outcome, millimetres
from franka_bridge.calibration.pictures import corner_errors, residual_bars, stacked
from franka_bridge.calibration.poses import from_vector, hand_pose, is_rigid, to_vector, transform
from franka_bridge.calibration.records import Cameras, Lens, Marker, PlacedCamera, as_matrix
from franka_bridge.calibration.webcams import check_size

FEWEST_VIEWS, MAX_ERROR_M, MAX_UNCERTAINTY_M, LEAST_ANGLE_DEG = 10, 0.005, 0.005, 20
_PROBES = 0.25 * np.vstack([np.eye(3), -np.eye(3)])
_GRIP, _PER_CAMERA = 7, 12


class _Adjustment:
    """Unknowns: the board's grip [6] and scale; then each camera's pose [6], focal lengths [2],
    centre [2] and radial distortion [2]."""

    def __init__(self, hands: Array, corners: list[list[Corners]], images: list[Array]) -> None:
        self._hands, self._corners = hands, corners
        self._sizes = [(image.shape[1], image.shape[0]) for image in images]

    def guess(self) -> Array | None:
        """A start from the closed-form hand-eye solution, if that exists."""
        cameras, to_base = [], np.linalg.inv(self._hands)
        for corners, size in zip(self._corners, self._sizes, strict=True):
            points, pixels = ([c[k].astype(np.float32) for c in corners] for k in (1, 2))
            focal = float(np.nan_to_num(cv2.initCameraMatrix2D(points, pixels, size)[0, 0]))
            focal = float(np.clip(focal, 0.4 * size[0], 2 * size[0]))
            lens = Lens(size=size, focal=(focal, focal), centre=(size[0] / 2, size[1] / 2))
            boards = np.array([board_pose(view, lens) for view in corners])
            if not is_rigid(pose := hand_eye.solve(to_base, boards)):
                return None
            cameras += [*to_vector(np.linalg.inv(pose)), *lens.focal, *lens.centre, 0, 0]
        return np.array([*to_vector(to_base[0] @ pose @ boards[0]), 1, *cameras])

    def camera(self, x: Array, index: int) -> tuple[Array, Lens]:
        """`camera_from_base`, and the lens."""
        own = x[_GRIP:].reshape(2, _PER_CAMERA)[index]
        fx, fy, cx, cy, k1, k2 = own[6:]
        focal = np.clip([fx, fy], 10, 1e5).tolist()
        size, radial = self._sizes[index], (k1, k2, 0, 0, 0)
        return from_vector(own[:6]), Lens(
            size=size, focal=focal, centre=(cx, cy), distortion=radial
        )

    def held(self, x: Array, index: int) -> list[Array]:
        """The corners that one camera found in each view, where the arm held them."""
        views = zip(self._hands @ from_vector(x[:6]), self._corners[index], strict=True)
        return [transform(pose, x[6] * corners.points) for pose, corners in views]

    def pixels(self, x: Array, index: int, points: Array) -> Array:
        pose, lens = self.camera(x, index)
        return project(lens, transform(pose, points))

    def found(self, index: int) -> Array:
        return np.vstack([corners.pixels for corners in self._corners[index]])

    def errors(self, x: Array, index: int) -> Array:
        return self.pixels(x, index, np.vstack(self.held(x, index))) - self.found(index)

    def residuals(self, x: Array) -> Array:
        # Pulling k2 gently to zero keeps the polynomial tame where the board never went.
        tame = 5 * x[_GRIP + _PER_CAMERA - 1 :: _PER_CAMERA]
        return np.concatenate([self.errors(x, 0).ravel(), self.errors(x, 1).ravel(), tame])


def calibrate_cameras(saved: SavedCapture) -> Outcome:
    """Fit, and judge the fit by how far triangulated corners lie from where the arm held them."""
    capture = saved.capture
    numbers, corners, markers, images = _observe(saved)
    hands = np.array([hand_pose(saved.views[number].joints) for number in numbers])
    if problems := hand_eye.too_alike(hands, FEWEST_VIEWS):
        return Outcome([f"of the views in which both webcams see the board, {problems[0]}"])
    model = _Adjustment(hands, corners, images)
    if (guess := model.guess()) is None:
        return Outcome(["the board's poses do not follow the arm's; clamp it in the gripper"])
    fit = least_squares(model.residuals, guess, loss="soft_l1", x_scale="jac", max_nfev=80)
    placed = []
    for index, device in enumerate(capture.devices):
        pose, lens = model.camera(fit.x, index)
        camera = PlacedCamera(
            device=device, lens=lens, base_from_camera=as_matrix(np.linalg.inv(pose))
        )
        steady, complaints = _steady_markers(camera, markers[index])
        placed.append(replace(camera, markers=steady))
        problems += complaints
    pair, held = (placed[0], placed[1]), model.held(fit.x, 0)
    views = zip(numbers, held, *corners, strict=True)
    misses = {number: _miss(pair, *view) for number, *view in views}
    error = float(np.sqrt(np.mean(np.square(list(misses.values())))))
    middle = np.vstack(held).mean(0)
    uncertainty = _uncertainty(model, fit.x, fit.jac, middle + _PROBES)
    first, second = (camera.pose[:3, 3] - middle for camera in pair)
    angle = float(np.degrees(np.arccos(first @ second / lengths(first) / lengths(second))))
    if not LEAST_ANGLE_DEG <= angle <= 180 - LEAST_ANGLE_DEG:
        problems.append(
            f"the webcams' lines of sight meet at {angle:.0f} degrees, too near one line to give "
            "depth; aim for 45 to 90"
        )
    if error > MAX_ERROR_M:
        problems.append(
            f"the board is seen {1000 * error:.1f} mm from where the arm held it (limit "
            f"{1000 * MAX_ERROR_M:g}), most in view {max(misses, key=misses.__getitem__)}; "
            "clamp it harder, or --skip a bad view"
        )
    elif uncertainty > MAX_UNCERTAINTY_M:
        problems.append(
            f"25 cm from the views' middle, the result is uncertain by {1000 * uncertainty:.1f}"
            f" mm (limit {1000 * MAX_UNCERTAINTY_M:g}); take the board all over the workspace"
        )
    record = Cameras(
        robot_id=capture.robot_id,
        simulated=capture.simulated,
        error_m=min(float(np.hypot(error, uncertainty)), 1),
        cameras=pair,
    )
    errors = [model.errors(fit.x, index) for index in range(2)]
    figures = {
        "views": len(numbers),
        "reprojection_px": [round(float(np.sqrt(np.mean(lengths(e) ** 2))), 2) for e in errors],
        "triangulation_mm": millimetres(error),
        "uncertainty_mm": millimetres(uncertainty),
        "angle_deg": round(angle, 1),
    }
    title = "Distance of the triangulated board from where the arm held it, in each view"
    panels = [corner_errors(images[k], model.found(k), errors[k]) for k in range(2)]
    picture = stacked([panels, [residual_bars(title, misses, MAX_ERROR_M)]])
    return Outcome(problems, record, figures, picture)


def _observe(
    saved: SavedCapture,
) -> tuple[list[int], list[list[Corners]], list[list[dict[int, Array]]], list[Array]]:
    """The views that show the board to both; each camera's corners and markers; an image each."""
    numbers: list[int] = []
    corners: list[list[Corners]] = [[], []]
    markers: list[list[dict[int, Array]]] = [[], []]
    samples = [saved.image(name) for name in next(iter(saved.views.values())).files]
    for number, view in saved.views.items():
        images = [saved.image(name) for name in view.files]
        for name, image, sample, seen in zip(view.files, images, samples, markers, strict=True):
            check_size(str(saved.folder / name), image, (sample.shape[1], sample.shape[0]))
            seen.append(find_markers(image))
        try:
            first, second = map(saved.capture.board.find, images)
        except NoBoardError as error:
            note(f"View {number} is left out: {error}.")
            continue
        if np.isin(first.ids, second.ids).any():
            numbers.append(number)
            corners[0].append(first)
            corners[1].append(second)
    return numbers, corners, markers, samples


def _miss(
    pair: tuple[PlacedCamera, PlacedCamera], held: Array, first: Corners, second: Corners
) -> float:
    _, in_first, in_second = np.intersect1d(first.ids, second.ids, return_indices=True)
    points, _ = triangulate(pair, first.pixels[in_first], second.pixels[in_second])
    return float(np.sqrt(np.mean(lengths(points - held[in_first]) ** 2)))


def _uncertainty(model: _Adjustment, x: Array, jacobian: Array, probes: Array) -> float:
    """The largest standard error, in metres across a line of sight, at probes [N, 3]."""
    scales = np.maximum(np.linalg.norm(jacobian, axis=0), 1e-12)
    spread = np.linalg.pinv(jacobian / scales, rcond=1e-12) / scales[:, None]
    spread *= max(float(np.std(model.residuals(x))), 0.3)
    worst = 0.0
    for index in range(2):
        pose, lens = model.camera(x, index)
        slopes = approx_fprime(x, lambda x, k: model.pixels(x, k, probes).ravel(), 1e-6, index)
        pixels = np.linalg.norm((slopes @ spread).reshape(len(probes), -1), axis=1)
        worst = max(worst, (pixels * lengths(transform(pose, probes))).max() / lens.focal[0])
    return float(worst)


def _steady_markers(
    camera: PlacedCamera, views: list[dict[int, Array]]
) -> tuple[tuple[Marker, ...], list[str]]:
    """The fixed markers that show in most views, and what is wrong with them."""
    markers, problems = [], []
    for number in sorted({number for view in views for number in view}):
        seen = np.array([view[number] for view in views if number in view])
        if 2 * len(seen) > len(views):
            usual = np.median(seen, axis=0)
            markers.append(Marker(id=number, corners=usual.tolist()))
            if np.median(lengths(seen - usual), axis=1).max() > BUMP_RAD * camera.lens.focal[0]:
                problems.append(f"webcam {camera.device} or marker {number} moved; fix both firmly")
    if not markers:
        problems.append(
            f"webcam {camera.device} does not see a fixed marker in most views; "
            "`calibrate board` prints them"
        )
    return tuple(markers), problems
