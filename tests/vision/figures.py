"""Measures the figures in docs/calibration.md and docs/hand-tracking.md.

python -m tests.vision.figures scene|shelf-bin|hand-eye|cameras|stereo-video|rendered-hand|load
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from foresight_isaac.scenario.loading import load_scenario
from franka_bridge.calibration import records
from franka_bridge.calibration.cameras import calibrate_cameras
from franka_bridge.calibration.captures import open_capture
from franka_bridge.calibration.fitting import fit_bodies
from franka_bridge.calibration.poses import from_vector
from franka_bridge.calibration.scene import calibrate_scene, objection, summarise
from franka_bridge.cli.main import main
from tests.conftest import DATA
from tests.vision import depth_rig, recordings, webcam_rig

SEEDS = range(100, 120)


def scene(folder):
    """With a perfect hand-eye calibration, and with one that is 2 mm and 0.2 degrees off."""
    results = {"exact": [], "off": []}
    for seed in SEEDS:
        rng, layout = np.random.default_rng(seed), load_scenario("shelf").layout(seed)
        capture = depth_rig.scene_capture(folder / str(seed), depth_rig.contents(layout), rng)
        declared, error = depth_rig.misdeclared(layout, rng), rng.standard_normal((2, 3))
        error *= [[np.radians(0.2)], [0.002]] / np.linalg.norm(error, axis=1, keepdims=True)
        astray = depth_rig.HAND_FROM_CAMERA @ from_vector(error.ravel())
        mounts = depth_rig.HAND_EYE, replace(depth_rig.HAND_EYE, hand_from_camera=astray)
        for rows, mounted in zip(results.values(), mounts, strict=True):
            outcome = calibrate_scene(open_capture(capture, "scene"), declared, mounted)
            metres, degrees = depth_rig.pose_errors(outcome.record, layout)
            rows.append([1000 * metres, degrees, bool(outcome.problems)])
    for name, rows in results.items():
        print(name, "hand-eye: worst mm, degrees", np.max(rows, 0)[:2].round(2))
        print(name, "hand-eye: refused", int(np.sum(rows, 0)[2]), "of", len(rows))


def shelf_bin(_):
    for fit in fit_bodies(recordings.shelf_bin_bodies(), recordings.shelf_bin_cloud(DATA)):
        print(summarise(fit), objection(fit) or "accepted")


def hand_eye(folder):
    capture = str(DATA / "franka-hand-eye")
    main(["calibrate", "hand-eye", "--capture", capture, "--calibration", str(folder)])
    ours = np.array(records.load(folder, records.HandEye).hand_from_camera)
    apart = np.linalg.norm((ours - recordings.authors_hand_eye(DATA))[:3, 3])
    print(f"{1000 * apart:.2f} mm from its author's result")


def cameras(folder):
    for seed in SEEDS[:5]:
        shots = webcam_rig.webcam_shots(np.random.default_rng(seed))
        capture = webcam_rig.save_capture(folder / str(seed), "cameras", shots)
        outcome = calibrate_cameras(open_capture(capture, "cameras"))
        worst = webcam_rig.worst_triangulation(outcome.record)
        print(f"{1000 * worst:.2f} mm at worst", outcome.figures, outcome.problems)


def stereo_video(folder, *options):
    rig, videos = recordings.stereo_videos(DATA)
    records.save(folder, rig)
    main(["track", "--calibration", str(folder), "--videos", *map(str, videos), *options])


def load(folder):
    """Both trackers, until Ctrl-C."""
    stereo_video(folder, "--loop")


def rendered_hand(_):
    hand = recordings.PhotographedHand(DATA)
    errors = 1000 * np.array([recordings.rendered_errors(hand, seed, 60) for seed in SEEDS[:10]])
    print("found in", np.isfinite(errors).sum(), "of", errors.size)
    print(
        "over 10 mm in", (errors > 10).sum(), "; first found by", np.isnan(errors).argmin(1).max()
    )
    print("median, 99th percentile, worst mm", np.nanpercentile(errors, [50, 99, 100]).round(1))


if __name__ == "__main__":
    figures = scene, shelf_bin, hand_eye, cameras, stereo_video, rendered_hand, load
    with tempfile.TemporaryDirectory() as scratch:
        {f.__name__.replace("_", "-"): f for f in figures}[sys.argv[1]](Path(scratch))
