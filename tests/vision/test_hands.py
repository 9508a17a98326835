import json
import zipfile
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pytest

from franka_bridge.calibration import records
from franka_bridge.calibration.optics import locate
from franka_bridge.calibration.webcams import Frame
from franka_bridge.tracking import model
from franka_bridge.tracking.filtering import FOREARM_M, HandFilter
from franka_bridge.tracking.landmarks import Detections
from franka_bridge.tracking.sources import video_frames
from franka_bridge.tracking.stereo import PALM, match, measure
from franka_bridge.tracking.tracker import Tracker
from tests.vision.recordings import rendered_errors, stereo_videos
from tests.vision.webcam_rig import BOX, MIDDLE, WEBCAMS, both_views, true_rig

FOLDER = Path("calibration")
# A flat hand about its palm's centre, with its fingers up.
SKELETON = np.array(
    [
        [0, 0, 0],
        *([0, y, 0.09 + z] for y in np.arange(-3, 2) * 0.02 + 0.01 for z in np.arange(4) / 40),
    ]
)
SKELETON -= SKELETON[PALM].mean(0)


def views(*palms):
    return [np.array([locate(c, palm + SKELETON)[0] for palm in palms]) for c in WEBCAMS]


def seen(palm):
    return measure(true_rig(), *(view[0] for view in views(palm)))


def write_videos(images, rates=(30, 30), seconds=0.2):
    paths = [Path("left.mp4"), Path("right.mp4")]
    for path, image, rate in zip(paths, images, rates, strict=True):
        writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), rate, (1280, 720))
        for _ in range(round(seconds * rate)):
            writer.write(image)
        writer.release()
    return paths


def test_real_video_gives_a_hand_in_nine_frames_of_ten(bridge, shared_data):
    rig, videos = stereo_videos(shared_data)
    records.save(FOLDER, rig)
    status, out, _ = bridge("track", "--videos", *videos, "--out", "sights.jsonl", "--json")
    summary = json.loads(out)
    assert (status, summary["frames"]) == (0, 378)
    assert summary["with_hand"] >= 0.9 * 378
    sights = [json.loads(line) for line in Path("sights.jsonl").read_text().splitlines()]
    assert max(len(sight["hands"]) for sight in sights) == 1
    assert all(sight["hands"] or sight["one_view"] for sight in sights[10:])
    assert {path.name for path in Path().rglob("*.*")} == {"cameras.json", "sights.jsonl"}


def test_a_rendered_moving_hand_is_within_10_mm(hand):
    errors = rendered_errors(hand, seed=2, frames=16)
    assert np.isfinite(errors[6:]).all()
    assert np.nanmax(errors) < 0.01


def test_two_hands_and_then_one_view_only(hand, rng):
    palms = MIDDLE + np.array([[0, -0.17, 0], [0, 0.17, 0.02]])
    both, empty = both_views([hand.at(palm) for palm in palms], rng), both_views([], rng)
    with closing(Tracker(true_rig(), BOX)) as tracker:
        for step in range(14):
            sight = tracker.step([Frame(step / 30, image) for image in both], None)
        found = sorted((hand.palm for hand in sight.hands), key=lambda palm: palm[1])
        assert np.array(found) == pytest.approx(palms, abs=0.01)
        assert (sight.one_view, sight.fault) == (False, "")
        sight = tracker.step([Frame(0.5, both[0]), Frame(0.49, empty[1])], None)
    assert (sight.hands, sight.one_view, sight.captured) == ((), True, 0.49)


def test_hands_are_paired_by_geometry_whatever_their_order():
    palms = MIDDLE + np.array([[0, -0.15, 0], [0, 0.15, 0], [0.1, 0, 0.15]])
    first, second = views(*palms)
    hands, lone = match(true_rig(), first, second[[1, 0]])
    assert np.array([hand.palm for hand in hands]) == pytest.approx(palms[:2], abs=1e-4)
    assert np.array_equal(lone[0], first[2:])
    assert not len(lone[1])
    assert match(true_rig(), first[2:], second[:1])[0] == []


def test_a_wild_landmark_is_left_out_and_widens_the_uncertainty():
    (first,), (second,) = views(MIDDLE)
    second[9] += [40, 130]
    spoiled = measure(true_rig(), first, second)
    assert np.linalg.norm(spoiled.palm - MIDDLE) < 0.008
    assert np.trace(spoiled.covariance) > 2 * np.trace(seen(MIDDLE).covariance)


def test_the_later_view_is_rewound_to_the_earlier_time():
    before, now, between = (views(MIDDLE + np.array([0, y, 0]))[1] for y in (0, 0.04, 0.01))
    assert Detections(1.04, now).rewound(1.01, Detections(1, before)) == pytest.approx(
        between, abs=1
    )
    assert np.array_equal(Detections(1.04, now).rewound(1.01, Detections(0, before)), now)


def test_the_filter_keeps_numbers_through_a_gap_but_never_coasts():
    tracks, other = HandFilter(0.003), MIDDLE + np.array([0, 0.3, 0])
    first = tracks.update(0, [seen(MIDDLE), seen(other)], age=0.04)
    assert first[0].elbow == pytest.approx(MIDDLE - [0, 0, FOREARM_M], abs=1e-3)
    assert first[0].age == 0.04
    assert np.linalg.eigvalsh(first[0].covariance).min() > 0.003**2
    assert tracks.update(0.1, [], 0) == ()
    assert [hand.id for hand in tracks.update(0.2, [seen(other), seen(MIDDLE)], 0)] == [1, 0]
    assert [hand.id for hand in tracks.update(2, [seen(MIDDLE)], 0)] == [2]


def test_videos_at_different_rates_are_paired_by_time(bridge, rng):
    pairs = list(video_frames(true_rig(), write_videos(both_views([], rng), (30, 60)), loop=False))
    assert len(pairs) == 6
    assert max(abs(first.time - second.time) for first, second in pairs) < 0.002


def test_track_writes_a_preview_only_when_asked_and_reports_a_swap(bridge, rng):
    records.save(FOLDER, true_rig())
    videos = write_videos(both_views([], rng))
    assert bridge("track", "--videos", *videos, "--video", "seen.mp4")[0] == 0
    assert cv2.VideoCapture("seen.mp4").get(cv2.CAP_PROP_FRAME_COUNT) == 6
    assert bridge("track", "--videos", *videos, "--video", "seen.mp4")[0] == 2
    assert bridge("track", "--videos", *videos, "--video", videos[0], "--force")[0] == 2
    status, out, _ = bridge("track", "--videos", *videos[::-1], "--json")
    assert status == 3
    assert "swapped" in json.loads(out)["fault"]
    status, _, err = bridge("track", "--videos", videos[0], "absent.mp4")
    assert (status, err) == (2, "franka-bridge: absent.mp4: no such file\n")


def test_only_the_genuine_model_installs_or_loads(bridge, monkeypatch, tmp_path):
    with zipfile.ZipFile(model.model_path()) as bundle:
        networks = {member: bundle.read(name) for name, member in model._NETWORKS.items()}
    for name, extra in (("good.whl", b""), ("altered.whl", b"!")):
        with zipfile.ZipFile(name, "w") as wheel:
            for member, content in networks.items():
                wheel.writestr(f"mediapipe/modules/{member}", content + extra)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    records.save(FOLDER, true_rig())
    assert "track --install-model" in bridge("track")[2]
    assert "wrong SHA-256" in bridge("track", "--install-model", "--wheel", "altered.whl")[2]
    assert not model.model_path().exists()
    assert bridge("track", "--install-model", "--wheel", "good.whl")[0] == 0
    model.model_path().write_bytes(model.read_model()[:-1])
    assert "wrong SHA-256" in bridge("track")[2]
