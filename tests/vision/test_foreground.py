import time
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from foresight_isaac.core.errors import InputError
from foresight_isaac.core.solids import Solid
from foresight_isaac.scenario.loading import load_scenario
from franka_bridge.calibration import records
from franka_bridge.calibration.poses import arm_spheres, hand_pose
from franka_bridge.calibration.webcams import Frame
from franka_bridge.tracking import open_vision
from franka_bridge.tracking.foreground import SETTLE_S, Foreground
from franka_bridge.tracking.process import TrackerProcess
from franka_bridge.tracking.tracker import Tracker
from tests.vision.depth_rig import looking
from tests.vision.webcam_rig import BOX, MIDDLE, WEBCAMS, both_views, card, true_rig

NOTHING, LAYOUT = np.empty((0, 4)), load_scenario("shelf").layout(0)


def patch(centre, side=0.08, colour=(200, 90, 30)):
    pose = looking(centre, np.add(centre, [1, 0, 0]))
    return card(np.full((40, 40, 3), colour, np.uint8), side / 40, pose, origin=(20, 20))


def judge(foreground, time, images, spheres=NOTHING, busy=False):
    foreground.look(images, spheres)
    return foreground.unexplained(time, NOTHING, busy)


def settled(images, spheres=NOTHING, solids=()):
    """Asks whether a pair of images has anything unexplained, once these have been learnt."""
    foreground = Foreground(WEBCAMS, BOX, solids)
    assert judge(foreground, 0, images, spheres)
    assert not judge(foreground, SETTLE_S, images, spheres)
    return lambda images, spheres=spheres: judge(foreground, 9, images, spheres)


@pytest.fixture
def empty(rng):
    return both_views([], rng)


@pytest.mark.parametrize("colour", [(200, 90, 30), (30, 30, 30), (250, 250, 250)])
def test_a_glove_is_unexplained_however_long_it_keeps_still(empty, rng, colour):
    unexplained, gloved = settled(empty), both_views([patch(MIDDLE, colour=colour)], rng)
    assert all(unexplained(gloved) for _ in range(30))
    assert not unexplained(both_views([], rng))


def test_light_shadows_and_bystanders_are_not(empty, rng):
    unexplained = settled(empty)
    shaded = [image.copy() for image in empty]
    for image in shaded:
        image[250:450, 500:800] = image[250:450, 500:800] * 0.7
    assert not unexplained(shaded)
    assert not unexplained([(image * [0.7, 0.75, 0.8]).astype(np.uint8) for image in empty])
    assert not unexplained(both_views([patch([1.3, -0.55, 0.1], 0.15)], rng))
    assert unexplained([empty[0], 0 * empty[1]])


def test_one_view_is_enough_where_the_other_is_blocked(empty, rng):
    images = [both_views([patch(MIDDLE)], rng)[0], empty[1]]
    between = (MIDDLE + WEBCAMS[1].pose[:3, 3]) / 2
    assert settled(empty, solids=[Solid(size=(0.1, 0.1, 0.1), position=between)])(images)
    assert settled(empty, np.array([[*between, 0.06]]))(images)


def test_the_arm_explains_itself_wherever_it_is_told_to_be(rng):
    def arm(joints):
        spheres = arm_spheres(joints, ())
        return both_views(
            [patch(s[:3], 1.2 * s[3], (250,) * 3) for s in spheres[-60::6]], rng
        ), spheres

    turn = 0.5 * np.eye(7)[0]
    (before, at_first), (after, at_last) = arm(LAYOUT.start - turn), arm(LAYOUT.start + turn)
    padding = np.array([0, 0, 0, 0.04])
    unexplained = settled(before, at_first + padding)
    assert unexplained(after)
    assert not unexplained(after, at_last + padding)
    uncovered = hand_pose(LAYOUT.start - turn)[:3, 3]
    assert unexplained(both_views([patch(uncovered)], rng), at_last + padding)


def test_the_empty_scene_is_not_learnt_while_anything_moves(empty, rng):
    foreground, gloved = Foreground(WEBCAMS, BOX, ()), both_views([patch(MIDDLE)], rng)
    moments = [(gloved, False), (empty, False), (empty, True), (empty, False)]
    verdicts = [
        judge(foreground, n * SETTLE_S, images, busy=busy)
        for n, (images, busy) in enumerate(moments)
    ]
    assert verdicts == [True, True, True, False]


def test_a_hand_and_its_bent_forearm_are_explained_but_not_a_held_box(empty, hand, rng):
    elbow = MIDDLE + np.array([0, -0.26, -0.2])
    limb = [*(patch(p, 0.06) for p in np.linspace(elbow, MIDDLE, 9)[:-2]), hand.at(MIDDLE)]
    box = patch(MIDDLE + np.array([0, 0.2, 0.1]), 0.2)
    with closing(Tracker(true_rig(), BOX)) as tracker:

        def show(images, *times):
            return [tracker.step([Frame(t, image) for image in images], NOTHING) for t in times][-1]

        assert not show(empty, 0, SETTLE_S).unexplained
        bare = show(both_views(limb, rng), *(2 + np.arange(9) / 30))
        holding = show(both_views([box, *limb], rng), 2.3)
    assert (len(bare.hands), bare.unexplained) == (1, False)
    assert np.linalg.norm(bare.hands[0].elbow - elbow) < 0.07
    assert (len(holding.hands), holding.unexplained) == (1, True)


def failing_cameras(rig):
    """An empty scene, on a clock of its own, until the cameras fail."""
    images = both_views([], np.random.default_rng(0))
    for step in range(25):
        time.sleep(0.08)
        yield [Frame(step / 4, image) for image in images]
    raise OSError("unplugged")


def test_the_process_reports_sights_and_then_why_it_died():
    with closing(TrackerProcess(true_rig(), LAYOUT, BOX, failing_cameras)) as vision:
        vision.start()
        assert vision.latest().unexplained
        sights = []
        while vision.alive():
            vision.tell(LAYOUT.start, 0.08, LAYOUT.target)
            sights.append(vision.latest())
            time.sleep(0.02)
        assert not all(sight.unexplained for sight in sights)
        assert vision.latest().fault == "unplugged"


def test_vision_does_not_start_without_webcams_that_see_the_task(tmp_path):
    cameras = [replace(c, device=str(tmp_path / c.device)) for c in true_rig().cameras]
    records.save(tmp_path, replace(true_rig(), cameras=cameras))
    with pytest.raises(InputError, match="object and its place in view"):
        open_vision(tmp_path, replace(LAYOUT, place=np.array([0.3, 0, 1.2])), BOX)
    vision = open_vision(tmp_path, LAYOUT, BOX)
    with pytest.raises(InputError, match="left: cannot be opened"):
        vision.start()
    assert not vision.alive()
