import json
import sys
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from foresight_isaac.core.errors import InputError
from franka_bridge.calibration import records
from franka_bridge.calibration.cameras import calibrate_cameras
from franka_bridge.calibration.captures import open_capture
from franka_bridge.calibration.extra import camera_imports
from franka_bridge.calibration.poses import from_vector
from franka_bridge.calibration.webcams import Frame, Webcam, WebcamPair
from franka_bridge.tracking import commands
from franka_bridge.tracking.markers import MarkerWatch
from tests.vision import webcam_rig as rig
from tests.vision.webcam_rig import WEBCAMS, both_views, true_rig

FOLDER, SMALL = Path("calibration"), np.zeros((48, 64, 3), np.uint8)


@pytest.fixture(scope="module")
def shots():
    return list(rig.webcam_shots(np.random.default_rng(1), count=11))


def problems(folder, shots):
    saved = open_capture(rig.save_capture(folder, "cameras", shots), "cameras")
    return " ".join(calibrate_cameras(saved).problems)


def turned(camera, radians):
    pose = camera.pose @ from_vector(np.array([0, radians, 0, 0, 0, 0]))
    return replace(camera, base_from_camera=pose)


def test_a_live_capture_finds_lenses_and_poses_that_doctor_accepts(bridge, shots, operator, usb):
    def guide():
        for joints, images in shots:
            usb.images.update(left=images[0], right=images[1])
            yield joints

    next(guide())
    operator(guide())
    live = "--robot", "bench", "--webcams", "left", "right"
    status, out, _ = bridge("calibrate", "cameras", *live, "--json")
    assert (status, json.loads(out)["views"]) == (0, len(shots))
    found = records.load(FOLDER, records.Cameras)
    assert rig.worst_triangulation(found) < 0.002
    assert found.cameras[0].lens.focal == pytest.approx(WEBCAMS[0].lens.focal, rel=0.01)
    assert [ok for _, ok, _ in commands.checks(FOLDER)] == [True, True]
    usb.images.update(left=usb.images["right"], right=usb.images["left"])
    assert "swapped" in commands.checks(FOLDER)[1][2]
    usb.images.update(left=SMALL)
    assert "64x48 pixels, not 1280x720" in commands.checks(FOLDER)[1][2]


def test_a_slipped_board_and_a_missing_marker_are_refused(shots, tmp_path):
    def without_marker(image):
        image = image.copy()
        image[:170, 700:] = 128
        return image

    spoiled = [(joints, [left, without_marker(right)]) for joints, (left, right) in shots]
    spoiled[4] = (shots[4][0] + [0.08, 0, 0, 0, 0, 0, 0], spoiled[4][1])
    found = problems(tmp_path, spoiled)
    assert "most in view 5" in found
    assert "webcam right does not see a fixed marker" in found


def test_images_saved_against_the_wrong_joints_are_refused(shots, tmp_path):
    joints, images = zip(*shots, strict=True)
    assert "clamp it" in problems(tmp_path, zip(np.roll(joints, 1, axis=0), images, strict=True))


def test_webcams_side_by_side_and_a_bump_during_the_capture_are_refused(tmp_path, rng):
    pair = WEBCAMS[0], rig.webcam("right", [-0.4, 0.4, 0.7], 950, (0, 0, 0, 0, 0))
    before = rig.webcam_shots(rng, 11, cameras=pair)
    after = rig.webcam_shots(rng, 1, cameras=(turned(pair[0], 0.01), pair[1]))
    found = problems(tmp_path, [*before, *after])
    assert "too near one line" in found
    assert "webcam left or marker 48 moved" in found


def test_a_bumped_swapped_or_blinded_webcam_is_a_fault(rng):
    left, right = both_views([], rng)
    bumped, _ = both_views([], rng, (turned(WEBCAMS[0], 0.008), WEBCAMS[1]))

    def faults(*images):
        watch = MarkerWatch(true_rig().cameras[0])
        return [watch.fault(Frame(0.3 * n, image)) for n, image in enumerate(images)]

    assert faults(left, 0 * left, 0 * left, 0 * left, left) == [""] * 5
    assert "hidden" in faults(left, *[0 * left] * 4)[-1]
    assert "was bumped" in faults(left, bumped, bumped, bumped)[-1]
    assert "swapped" in faults(right)[0]


def test_a_slow_reader_gets_the_newest_frame_with_its_own_time(usb):
    usb.images["left"] = SMALL
    with closing(Webcam("left", (64, 48))) as webcam:
        device = usb.opened["left"]
        while len(device.stamps) < 10:
            time.sleep(0.01)
        assert webcam.read().time >= device.stamps[8] - 1e-6
    assert device.options[cv2.CAP_PROP_FOURCC] == cv2.VideoWriter.fourcc(*"MJPG")
    assert device.released


def test_a_second_webcam_that_sends_nothing_points_to_usb_bandwidth(usb):
    usb.images.update(left=SMALL, right=None)
    with pytest.raises(OSError, match=r"webcam right sends no frames.*USB controller"):
        WebcamPair(["left", "right"], [(64, 48)] * 2)
    assert all(device.released for device in usb.opened.values())


def test_opencv_reports_a_webcam_that_is_not_there(tmp_path):
    with pytest.raises(InputError, match="cannot be opened"):
        Webcam(str(tmp_path / "video9"), (64, 48))


def test_a_missing_library_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "mediapipe", None)
    with pytest.raises(InputError, match=r"mediapipe is missing.*\[cameras\]"), camera_imports():
        __import__("mediapipe")
