import json
import re
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from foresight_isaac.core.errors import InputError
from foresight_isaac.geometry import panda
from franka_bridge.calibration import hand_eye, realsense, records
from franka_bridge.calibration.board import Board, NoBoardError
from franka_bridge.calibration.poses import from_vector, hand_pose
from tests.vision.depth_rig import HAND_FROM_CAMERA, LENS, ROBOT, SERIAL, record
from tests.vision.recordings import authors_hand_eye
from tests.vision.webcam_rig import WRIST_LENS, hand_eye_shots, save_capture

FOLDER = Path("calibration")


@pytest.fixture(scope="module")
def shots():
    return list(hand_eye_shots(np.random.default_rng(1)))


@pytest.fixture(scope="module")
def capture(shots, tmp_path_factory):
    return save_capture(tmp_path_factory.mktemp("capture"), "hand-eye", shots)


def miss_m(truth=HAND_FROM_CAMERA):
    return np.linalg.norm((records.load(FOLDER, records.HandEye).hand_from_camera - truth)[:3, 3])


def exact_pairs(joints):
    hands = np.array([hand_pose(q) for q in joints])
    boards = np.linalg.inv(hands @ HAND_FROM_CAMERA) @ from_vector(np.array([3, 0, 0, 0.5, 0, 0]))
    return hand_eye.PosePairs(list(range(1, len(hands) + 1)), hands, boards)


def test_real_poses_agree_with_their_authors_result(bridge, shared_data):
    status, out, _ = bridge("calibrate", "hand-eye", "--capture", shared_data / "franka-hand-eye")
    assert status == 0
    assert miss_m(authors_hand_eye(shared_data)) < 0.003
    assert "scatter_mm" in out


def test_a_live_capture_skips_bad_views_and_can_be_replayed(bridge, shots, operator, wrist):
    blank = np.zeros((*LENS.size[::-1], 2), np.uint8).view(np.uint16)[..., 0]
    files = [
        record(Path(f"{n}.db3"), [blank] * 3, image, WRIST_LENS)
        for n, image in enumerate([*(image for _, (image,) in shots), 0 * shots[0][1][0]])
    ]
    drifting = iter([shots[1][0], shots[1][0] + 0.01])

    def poses():
        faulty = [(shots[0][0], 0), (drifting.__next__, 1), (np.array(panda.HOME), -1)]
        for joints, number in [*((joints, n) for n, (joints, _) in enumerate(shots)), *faulty]:
            wrist.recording = files[number]
            yield joints

    wrist.recording = files[0]
    operator(poses())
    status, out, err = bridge("calibrate", "hand-eye", "--robot", "bench", "--json")
    assert (status, json.loads(out)["views"]) == (0, len(shots))
    assert all(words in err for words in ("pose before", "was moving", "too little of the board"))
    first = records.load(FOLDER, records.HandEye)
    assert (first.robot_id, first.serial) == (ROBOT, SERIAL)
    assert miss_m() < 0.001
    assert cv2.imread(json.loads(out)["picture"]).std() > 0

    replay = "calibrate", "hand-eye", "--capture", FOLDER / "captures" / "hand-eye-001"
    assert bridge(*replay, "--skip", 2)[0] == 0
    assert records.load(FOLDER, records.HandEye) != first
    assert records.read_versioned(FOLDER / "previous/hand-eye-001.json", records.HandEye) == first


def test_a_shrunken_print_is_refused_until_it_is_measured(bridge, capture, rng):
    assert bridge("calibrate", "hand-eye", "--capture", capture)[0] == 0
    good = (FOLDER / "hand-eye.json").read_bytes()
    shrunken = save_capture(Path("small"), "hand-eye", hand_eye_shots(rng, scale=0.96))
    status, _, err = bridge("calibrate", "hand-eye", "--capture", shrunken)
    assert status == 1
    assert "96.0% of its stated size" in err
    assert (FOLDER / "hand-eye.json").read_bytes() == good
    assert (FOLDER / "hand-eye-refused.png").exists()
    assert bridge("calibrate", "hand-eye", "--capture", shrunken, "--square-mm", 34 * 0.96)[0] == 0
    assert miss_m() < 0.001


def test_poor_and_loose_fits_are_refused(shots):
    def problems(pairs):
        return " ".join(hand_eye.calibrate_hand_eye(pairs, ROBOT, SERIAL, False).problems)

    joints = [q for q, _ in shots]
    assert not problems(exact_pairs(joints))
    assert "too few" in problems(exact_pairs(joints[:4]))
    assert "one axis" in problems(exact_pairs(panda.HOME + np.outer(range(9), np.eye(7)[6]) / 5))
    knocked = exact_pairs(joints)
    knocked.boards[3, 0, 3] += 0.04
    assert "most in view 4" in problems(knocked)


def test_the_named_method_reaches_opencv(shots, rng):
    pairs = exact_pairs([q for q, _ in shots])
    boards = pairs.boards @ [from_vector(rng.normal(0, 0.01, 6)) for _ in shots]
    parts = [list(p[:, :3, k]) for p in (pairs.hands, boards) for k in (slice(3), slice(3, 4))]
    default_rotation, _ = cv2.calibrateHandEye(*parts)
    assert np.abs(hand_eye.solve(pairs.hands, boards)[:3, :3] - default_rotation).max() > 1e-5


def test_a_bought_board_suggests_the_legacy_pattern():
    bought = Board(squares=(8, 6), legacy=True)
    image = np.pad(bought.draw(80), 40, constant_values=255)
    with pytest.raises(NoBoardError, match="try --legacy-board"):
        replace(bought, legacy=False).find(image)
    assert len(bought.find(image).ids) == 35


def test_the_sheets_have_their_true_size_and_overwrite_nothing(bridge):
    assert bridge("calibrate", "board")[0] == 0
    pages = re.findall(rb"/MediaBox \[ 0 0 (\S+) (\S+) \]", Path("board.pdf").read_bytes())
    assert np.array(pages, float) * 25.4 / 72 == pytest.approx(np.tile([279, 210], (3, 1)))
    assert bridge("calibrate", "board")[0] == 2


def test_an_absent_realsense_is_reported_without_opening_a_pipeline():
    with pytest.raises(InputError, match="'none' is not connected"):
        realsense.choose_serial("none")


def test_an_index_saved_on_windows_reads_the_same(bridge, capture):
    for path in capture.glob("*.png"):
        Path(path.name).symlink_to(path)
    text = (capture / "capture.json").read_text()
    Path("capture.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert bridge("calibrate", "hand-eye", "--capture", ".")[0] == 0
    assert miss_m() < 0.001


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ('"format_version": 1', '"format_version": 2', "format_version is 2"),
        ('"hand-eye"', '"scene"', "captured for `calibrate scene`"),
        ('"views"', '"veiws"', "did you mean 'views'"),
        ("{", "", "not valid JSON"),
        ("1280", "640", "gives 1280x720 pixels, not 640x720"),
        ("1-0.png", "lost.png", "lost.png: missing"),
    ],
)
def test_a_bad_capture_gets_one_line(bridge, capture, old, new, complaint):
    Path("1-0.png").symlink_to(capture / "1-0.png")
    Path("capture.json").write_text((capture / "capture.json").read_text().replace(old, new, 1))
    status, out, err = bridge("calibrate", "hand-eye", "--capture", ".")
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert complaint in err
    assert not FOLDER.exists()
