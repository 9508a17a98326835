import subprocess
import sys

import numpy as np
import pytest
import safetensors.numpy
import torch
from scipy.stats import chi2
from torch import nn

from foresight_isaac.core.errors import InputError
from foresight_isaac.core.weights import write_weights
from foresight_isaac.forecast.constant_velocity import ConstantVelocity
from foresight_isaac.forecast.learned import ResponseCfg, model_inputs
from foresight_isaac.forecast.linres import LinRes, LinResCfg, jacobian
from foresight_isaac.forecast.residual import Residual
from foresight_isaac.forecast.social_force import TIMES, SocialForce, nearest_neighbours
from foresight_isaac.forecast.tracks import Tracks
from foresight_isaac.recordings.recording import Recording
from foresight_isaac.training.encounters import simulated
from foresight_isaac.training.job import Job
from foresight_isaac.training.layers import tensor
from foresight_isaac.training.response import ResponseNet, fit

NO_WALLS, WALLS = np.empty((0, 4)), np.array([[-9, 3.0, 9, 3.5]])
ROBOT, PLAN = np.array([0.3, 0.2]), np.outer(TIMES, [0.8, -0.2])


def crowd(rng, count=6, steps=8, speed=1.1):
    lags = np.arange(1 - steps, 1)[:, None] * 0.25
    history = rng.uniform(-2, 2, (count, 1, 2)) + rng.normal(0, speed, (count, 1, 2)) * lags
    return Tracks(np.arange(count), rng.normal(history, 0.01), np.full(count, -lags[0, 0]))


def saved(cfg, model, folder):
    """An untrained network, and the file that holds it."""
    torch.manual_seed(0)
    net = ResponseNet(cfg)
    net.layers.parameters().requires_grad_(False)
    write_weights(folder / "w.safetensors", model, cfg, net.tensors, {})
    return net, folder / "w.safetensors"


def forecast(forecaster, tracks, plan, walls=WALLS):
    return forecaster(tracks, ROBOT, walls, plan).means_given(plan)[:, 0]


def card_prior(history, path, k):
    """The model card's equations, one person at a time, while the robot follows `path`."""
    positions = []
    for n, past in enumerate(history):
        p, v = past[-1], (past[-1] - past[-2]) / 0.25
        goal, others = p + 3 * v, np.delete(history[:, -1], n, axis=0)
        for robot in path:
            force = (1.3 * (goal - p) / np.linalg.norm(goal - p) - v) / 0.5
            sources = [*((other, 2, 0.4, 2) for other in others), (robot, k, 0.5, 3)]
            for other, strength, decay, reach in sources:
                d = np.linalg.norm(p - other)
                force += strength * np.exp(-d / decay) * (p - other) / d * (d < reach)
            v = v + force * 0.25
            v = v * min(1, 1.8 / np.linalg.norm(v))
            p = p + v * 0.25
            positions.append(p)
    return np.reshape(positions, (-1, 8, 2))


def card_features(history):
    rows = []
    for n, past in enumerate(history):
        now, velocity = past[-1], (past[-1] - past[-2]) * 4
        offsets = np.delete(history[:, -1], n, axis=0) - now
        neighbours = offsets[np.argsort(np.linalg.norm(offsets, axis=1))[:2]]
        heading = velocity / np.linalg.norm(velocity)
        parts = [past - now, velocity, heading, ROBOT - now, 1, neighbours, [0, 0, 1]]
        rows.append(np.concatenate(parts, axis=None))
    return np.array(rows)


def test_the_social_force_is_the_cards(rng):
    tracks = crowd(rng)
    expected = card_prior(tracks.history, ROBOT + PLAN, 1.0)
    np.testing.assert_allclose(
        forecast(SocialForce(steady=False), tracks, PLAN), expected, atol=1e-4
    )


@pytest.mark.parametrize("spread", [(2, 2), (3, 60), (60, 3)])
def test_the_sweep_finds_the_true_nearest_neighbours(rng, spread):
    points = rng.uniform(0, spread, (120, 2))
    distances = np.linalg.norm(points[:, None] - points, axis=-1)
    order = distances.argsort(1)[:, 1:12]
    expected = np.where(np.take_along_axis(distances, order, 1) < 5.6, order, -1)
    np.testing.assert_array_equal(nearest_neighbours(points), expected)


@pytest.mark.parametrize("kind", ["sfm", "residual"])
def test_the_response_equals_finite_differences_of_the_forecast(rng, tmp_path, kind):
    path = saved(ResponseCfg(context="wide", sfm_k_robot=6.0), "residual", tmp_path)[1]
    forecaster = SocialForce(k_robot=6.0) if kind == "sfm" else Residual(path)
    tracks, nudges = crowd(rng, 14), 1e-6 * np.eye(16).reshape(16, 8, 2)
    slopes = [
        (forecast(forecaster, tracks, PLAN + d) - forecast(forecaster, tracks, PLAN - d)) / 2e-6
        for d in nudges
    ]
    response = forecaster(tracks, ROBOT, WALLS, PLAN).response
    assert np.abs(response).max() > 0.05
    np.testing.assert_allclose(response, np.stack(slopes, -1).reshape(-1, 16, 16), atol=1e-6)


def test_linres_runs_the_network_that_was_trained_and_its_response_is_that_ones_slope(
    rng, tmp_path
):
    cfg, tracks = LinResCfg(context="wide"), crowd(rng)
    net, path = saved(cfg, "linres", tmp_path)
    features, headings, prior, _ = model_inputs(tracks, ROBOT, WALLS, PLAN, cfg, derive=False)
    turns = np.array([[[h.real, -h.imag], [h.imag, h.real]] for h in headings])
    residual = net.nets["residual"](tensor(features)).numpy().reshape(-1, 8, 2)
    operator = jacobian(net.nets["factors"](tensor(features)), cfg).numpy()

    def trained(plan):
        change = ((plan - PLAN) @ turns).reshape(-1, 16, 1)
        local = residual + (operator @ change).reshape(-1, 8, 2)
        return tracks.positions[:, None] + prior + local @ turns.swapaxes(1, 2)

    tubes = LinRes(path)(tracks, ROBOT, WALLS, PLAN)
    slopes = [trained(PLAN + d) - trained(PLAN) for d in np.eye(16).reshape(16, 8, 2)]
    np.testing.assert_allclose(tubes.response, np.stack(slopes, -1).reshape(-1, 16, 16), atol=1e-6)
    np.testing.assert_allclose(tubes.means_given(PLAN)[:, 0], trained(PLAN), atol=1e-5)
    assert np.linalg.matrix_rank(tubes.response[0], tol=1e-7) == 3


def test_negating_the_odd_features_mirrors_the_scene(rng):
    tracks, flip, cfg = crowd(rng), np.array([1, -1]), LinResCfg(context="wide")
    image = Tracks(tracks.ids, tracks.history * flip, tracks.ages)
    plain = model_inputs(tracks, ROBOT, WALLS, PLAN, cfg, derive=False).features
    mirrored = model_inputs(
        image, ROBOT * flip, WALLS * [*flip, *flip], PLAN * flip, cfg, derive=False
    )
    np.testing.assert_allclose(mirrored.features, plain * np.tile(flip, 44), atol=1e-6)


def test_a_format_1_linres_file_runs_as_the_card_describes(rng, tmp_path):
    net = saved(LinResCfg(), "linres", tmp_path)[0]
    arrays = net.tensors
    sizes = [sum(v.size for k, v in arrays.items() if k.startswith(name)) for name in net.nets]
    assert sizes == [21_520, 7_712]
    config = '{"sfm_k_robot": 2.0, "dr_scale": 5.0, "heading_aligned": false}'
    header = f'{{"format_version": 1, "model": "linres", "config": {config}}}'
    safetensors.numpy.save_file(arrays, tmp_path / "old.safetensors", {"foresight": header})
    tracks = crowd(rng, steps=4)
    features = tensor(card_features(tracks.history))
    left, right = net.nets["factors"](features).numpy().reshape(-1, 2, 3, 16).swapaxes(0, 1)
    learned = net.nets["residual"](features).numpy() + np.einsum(
        "nri,nrj,j->ni", left, right, PLAN.ravel() / 5
    )
    expected = card_prior(tracks.history, [ROBOT] * 8, 2.0) + learned.reshape(-1, 8, 2)
    found = forecast(LinRes(tmp_path / "old.safetensors"), tracks, PLAN)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def published_state():
    layers = nn.Linear(22, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 16)
    return nn.ModuleDict({"net": nn.Sequential(*layers)})


@pytest.mark.parametrize("nested", [False, True])
def test_the_published_residual_layout_loads(rng, tmp_path, nested):
    model, tracks = published_state().requires_grad_(False), crowd(rng, steps=4)
    state, path = model.state_dict(), tmp_path / "residual_predictor_k1.pt"
    torch.save({"epoch": 25, "model": state} if nested else state, path)
    learned = model["net"](tensor(card_features(tracks.history))).numpy().reshape(-1, 8, 2)
    expected = card_prior(tracks.history, ROBOT + PLAN, 1.0) + learned
    np.testing.assert_allclose(forecast(Residual(path), tracks, PLAN), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("kind", "name", "content", "words"),
    [
        (LinRes, "linres_head.pt", lambda s: {"f_resid": s, "head": {}}, "96 outputs"),
        (Residual, "linres_head.pt", lambda s: {"f_resid": s, "head": {}}, "96 outputs"),
        (Residual, "residual_predictor.pt", lambda s: s, "residual_predictor_k1.pt"),
        (Residual, "whole.pt", lambda s: published_state(), "state_dict"),
        (Residual, "other.pt", lambda s: {"fc.weight": torch.ones(2)}, "net.0"),
        (Residual, "narrow.pt", lambda s: s | {"net.0.weight": torch.ones(128, 19)}, "128, 22"),
        (Residual, "nan.pt", lambda s: s | {"net.4.bias": torch.full((16,), np.nan)}, "NaN"),
    ],
)
def test_other_pytorch_files_are_refused_with_the_reason(tmp_path, kind, name, content, words):
    torch.save(content(published_state().state_dict()), tmp_path / name)
    with pytest.raises(InputError, match=f"{name}.*{words}"):
        kind(tmp_path / name)


def test_a_short_history_or_plan_is_refused(rng):
    with pytest.raises(InputError, match="8 samples"):
        LinRes()(crowd(rng, steps=4), ROBOT, WALLS, PLAN)
    with pytest.raises(InputError, match="plan"):
        Residual()(crowd(rng), ROBOT, WALLS, PLAN[:4])


def test_forecasting_does_not_import_pytorch():
    program = (
        "import sys; from foresight_isaac.forecast import linres, residual;"
        "linres.LinRes(); sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def walker(start, velocity, age=1.75):
    history = np.array(start) + np.arange(-7, 1)[:, None] * 0.25 * np.array(velocity)
    return Tracks(np.arange(1), history[None], np.array([age]))


def test_people_make_room_for_the_plan():
    tracks = walker(ROBOT + np.array([2.5, 0.5]), [-1.1, 0])
    tubes = LinRes()(tracks, ROBOT, NO_WALLS, np.outer(TIMES, [0.8, 0]))
    towards, away = (tubes.means_given(np.outer(TIMES, [0.8, y]))[0, 0, -1] for y in (0.2, -0.2))
    assert towards[1] > away[1] + 0.03


@pytest.mark.parametrize("kind", [LinRes, Residual])
@pytest.mark.parametrize("speed", [0, 1.2, 3.5])
def test_someone_alone_goes_on_as_they_were(kind, speed):
    end = forecast(kind(), walker([30, 0], [0, speed]), PLAN, NO_WALLS)[0, -1]
    assert np.linalg.norm(end - [30, 2 * speed]) < 0.1 + 0.2 * speed


@pytest.mark.parametrize("kind", [LinRes, Residual])
def test_tubes_widen_for_noisy_and_for_new_tracks(rng, kind):
    clean, new = walker([4, 2], [-1.1, 0]), walker([4, 2], [0, 0], age=0.0)
    noisy = Tracks(clean.ids, rng.normal(clean.history, 0.08), clean.ages)
    clean, noisy, new = (
        np.trace(kind()(tracks, ROBOT, NO_WALLS, PLAN).covariances[0, 0, 1])
        for tracks in (clean, noisy, new)
    )
    assert 4 * clean < noisy < new


def test_the_shipped_tubes_are_calibrated_and_beat_constant_velocity_on_new_crowds():
    rng, forecaster, inside, errors = np.random.default_rng(1000), LinRes(), [], []
    for tracks, robot, walls, plans, futures in (e for _ in range(12) for e in simulated(rng)):
        rows = ~np.isnan(futures).any((1, 2, 3))
        tubes = forecaster(tracks, robot, walls, plans[0])
        error = (tubes.means_given(plans[0]) - futures[:, :1])[rows, 0]
        scaled = np.linalg.solve(tubes.covariances[rows, 0], error[..., None])[..., 0]
        inside.append((error * scaled).sum(-1) < chi2.ppf(0.9, 2))
        steady = ConstantVelocity(history_steps=3)(tracks, robot, walls).means - futures[:, :1]
        errors.append(np.linalg.norm([error, steady[rows, 0]], axis=-1))
    ours, baseline = np.concatenate(errors, 1).mean((1, 2))
    assert 0.86 < np.concatenate(inside).mean() < 0.97
    assert ours < 0.9 * baseline


def test_fine_tuning_learns_from_a_recording_with_a_robot():
    times = np.arange(0, 60, 0.1)
    circles = [
        np.column_stack([times, 20 * n + np.cos(times + n), np.sin(times + n)]) for n in range(3)
    ]
    robot = np.column_stack([times, 0 * times, 3 + np.sin(times / 4)])
    torch.manual_seed(0)
    job = Job(scale=0.008, recordings=[Recording(circles, 1.0, "m", robot=[robot])])
    scores = fit(ResponseCfg(context="wide", sfm_k_robot=1.0), job)[1]
    assert scores["recorded_ade"] < 0.6 * scores["recorded_prior_ade"]
    assert min(scores["recorded_coverage_90"], scores["simulated_coverage_90"]) > 0.89
    with pytest.raises(InputError, match="too little"):
        fit(LinResCfg(context="wide"), Job(recordings=[Recording([circles[0][:30]], 1.0, "m")]))
