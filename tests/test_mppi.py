import numpy as np
import pytest

from foresight_isaac.control.base import rollouts as base
from foresight_isaac.control.base.config import BaseControlCfg
from foresight_isaac.control.drives import DifferentialDrive, Motion
from foresight_isaac.control.mppi import Mppi, Rollouts, float32_fields
from foresight_isaac.control.sampling import Noise, Sampler, fill
from foresight_isaac.core.robots import BaseCfg
from foresight_isaac.sim.headless import run_episode
from tests.references import base_rollout


def base_problem(rng, **changes):
    cfg, roots = BaseControlCfg(), rng.normal(0, 0.15, (6, 8, 2, 2))
    values = {
        "rates": [0.5, 0.2],
        "lowest": [-0.3, -1.5],
        "highest": [1.3, 1.5],
        "differential": False,
        "heading": 0.7,
        "swept": True,
        "risk_weights": np.linspace(30, 10, 8),
        "targets": np.tile([6, 1], (8, 1)),
        "walls": [[-5, -1, 9, -1], [2, 1, 3, 4]],
        "weights": rng.random(6),
        "means": rng.uniform(-1, 5, (6, 1, 2)) + rng.normal(0, 0.3, (6, 9, 2)).cumsum(1),
        "covariances": roots @ roots.swapaxes(-1, -2) + 0.01 * np.eye(2),
        "reach": 0.6,
        "dt": 0.4,
    }
    return base.BaseProblem(
        **float32_fields(base.BaseProblem, vars(cfg.mppi) | vars(cfg.robot) | values | changes)
    )


@pytest.mark.parametrize("changes", [{}, {"per_axis_speed": True}, {"swept": False}])
def test_base_rollouts_match_numpy(rng, changes):
    problem = base_problem(rng, **changes)
    controls = rng.normal([[0.8], [0]], 0.8, (8, 2, 64)).astype(np.float32)
    positions, terms, _ = base.roll_out(controls.copy(), problem)
    assert (terms.max(1) > 30).all()
    for n in range(0, 64, 7):
        expected_positions, expected_terms = base_rollout(controls[..., n], problem)
        np.testing.assert_allclose(positions[..., n], expected_positions, atol=1e-4)
        np.testing.assert_allclose(terms[:, n], expected_terms, rtol=3e-3, atol=0.05)


def test_a_differential_rollout_is_the_motion_that_the_base_makes(rng):
    drive = DifferentialDrive(BaseCfg(drive="differential"))
    problem = base_problem(rng, differential=True, lowest=drive.lowest, highest=drive.highest)
    controls = rng.normal([[0.8], [0]], 1.5, (8, 2, 64)).astype(np.float32)
    positions, _, _ = base.roll_out(controls.copy(), problem)
    for n in range(0, 64, 7):
        motion = Motion(np.array([0, 0, 0.7]), np.array([0.5, 0.2]))
        for control, position in zip(controls[..., n], positions[..., n], strict=True):
            motion = drive.advance(motion, drive.limit(motion.pose, control), 0.4)
            np.testing.assert_allclose(position, motion.pose[:2], atol=0.02)


def sampled(sampler, roots, count, rng, ticks=1, mirrored=False):
    noise, controls = Noise(sampler, count, rng, mirrored), []
    for _ in range(ticks):
        controls.append(np.empty((*roots.shape[:2], count), np.float32))
        fill(controls[-1], noise.draw(np.zeros(roots.shape[:2]), roots), 0)
    return np.concatenate(controls, 2)


def test_small_ticks_add_up_to_the_noise_that_was_asked_for_and_none_repeats(rng):
    roots = np.tile(np.eye(2), (5, 1, 1))
    noise = sampled(Sampler.autoregressive(5, 0.8), roots, 64, rng, 2000, mirrored=True)
    lags = abs(np.subtract.outer(range(5), range(5)))
    expected = np.kron(0.8**lags, np.eye(2))
    np.testing.assert_allclose(np.cov(noise.reshape(10, -1)), expected, atol=0.04)
    np.testing.assert_array_equal(noise[..., ::2], -noise[..., 1::2])
    assert np.unique(noise.reshape(10, -1), axis=1).shape == (10, 128_000)


@pytest.mark.parametrize("swept", [True, False])
def test_sorting_rollouts_into_blocks_changes_no_cost(rng, swept):
    problem = base_problem(rng, swept=swept)
    controls = rng.normal([[0.5], [0]], 1, (8, 2, 512)).astype(np.float32)
    together = base.roll_out(controls.copy(), problem)[1]
    for n in range(0, 512, 5):
        alone = base.roll_out(controls[..., n, None].repeat(64, 2), problem)[1]
        np.testing.assert_array_equal(alone[:, 0], together[:, n])


def test_log_normal_noise_has_unit_variance_and_heavy_tails(rng):
    noise = sampled(Sampler.autoregressive(2, 0.0, 0.5), np.ones((2, 1, 1)), 200_000, rng)
    assert noise.var() == pytest.approx(1, abs=0.02)
    assert (noise**4).mean() == pytest.approx(3 * np.exp(4 * 0.5**2), rel=0.15)


def test_a_rollout_cannot_jump_a_wall(rng):
    problem = base_problem(rng, walls=[[0.6, -9, 0.6, 9]], radius=0.05, max_speed=3, rates=[3, 0])
    controls = np.zeros((8, 2, 64), np.float32)
    controls[:, 0] = 3
    assert (base.roll_out(controls, problem)[2] == 1).all()


@pytest.mark.parametrize("sampler", [Sampler.autoregressive(5, 0.8), Sampler.smooth(5, 3)])
def test_exploration_has_the_tubes_covariance_at_every_step(rng, sampler):
    roots = np.tril(rng.normal(0, 1, (5, 3, 3)))
    for noise, root in zip(sampled(sampler, roots, 200_000, rng), roots, strict=True):
        np.testing.assert_allclose(np.cov(noise), root @ root.T, rtol=0.03, atol=0.03)


def improve(cost, unsafe=lambda u: 0 * u, temperature=1.0):
    def rollouts(controls):
        u = controls[0, 0]
        return Rollouts(controls, cost(u)[None], unsafe(u))

    mppi = Mppi(Sampler.autoregressive(1, 0), 50_000, temperature, seed=0)
    return mppi.improve(np.zeros((1, 1)), np.ones((1, 1, 1)), rollouts)


def test_the_update_is_the_posterior_mean_of_a_quadratic_cost():
    assert improve(lambda u: (u - 1) ** 2).controls.item() == pytest.approx(2 / 3, abs=0.02)


def test_unsafe_rollouts_get_no_weight_however_cheap():
    update = improve(lambda u: -100 * u * (u > 0), unsafe=lambda u: u > 0)
    assert update.controls.item() == pytest.approx(-np.sqrt(2 / np.pi), abs=0.02)
    assert update.safe


def test_an_unsafe_average_of_safe_rollouts_is_not_used():
    update = improve(lambda u: u * u, unsafe=lambda u: abs(u) < 0.5)
    assert 0.5 <= abs(update.controls.item()) < 0.51


def test_with_no_safe_rollout_it_says_so_and_takes_the_least_unsafe():
    update = improve(lambda u: 0 * u, unsafe=lambda u: 1 + (u < 1))
    assert not update.safe
    assert update.controls.item() > 1


@pytest.mark.parametrize("name", ["y-corridor-9", "shelf-hand"])
def test_threads_change_no_result(name):
    alone, shared = (
        run_episode(name, "tube-mppi", 0, {"timeout_s": 2.5, "mppi.threads": threads}).trace
        for threads in (1, 3)
    )
    assert np.ptp(alone["robot"], axis=0).max() > 0.05
    for key, values in alone.items():
        np.testing.assert_array_equal(values, shared[key])
