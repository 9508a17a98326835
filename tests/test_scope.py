import numpy as np
import pytest
import torch
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from foresight_isaac.scope.config import ScopeCfg
from foresight_isaac.scope.mixture import Mixture
from foresight_isaac.scope.precision import PrecisionHead, distillation_loss
from foresight_isaac.training.fitting import minimise
from foresight_isaac.training.scope import Examples, Recipe, fit_scope


def config(**sizes):
    return ScopeCfg(
        **{"steps": 5, "dim": 3, "dt": 1, "features": 1, "item_features": 1, "width": 48} | sizes
    )


def random_mixture(rng, batch):
    roots = rng.normal(0, 0.4, (2, 6, 6))
    parts = [0.7, 0.3], rng.normal(0, 1, (2, 3, 2)), roots @ roots.swapaxes(1, 2) + 0.1 * np.eye(6)
    return Mixture(*(torch.tensor(np.repeat([part], batch, axis=0)) for part in parts))


def draw(mixture, rng):
    weights, means, covariance = (part[0].numpy() for part in mixture)
    modes = rng.choice(2, len(mixture.weights), p=weights)
    noise = np.linalg.cholesky(covariance)[modes] @ rng.normal(size=(len(modes), 6, 1))
    return torch.tensor(means[modes] + noise.reshape(-1, 3, 2))


def test_likelihood_and_marginals_match_scipy(rng):
    mixture = random_mixture(rng, 4)
    truth, (weights, means, covariance) = draw(mixture, rng), (part[0].numpy() for part in mixture)
    per_mode = [
        multivariate_normal(m.ravel(), c).logpdf(truth.flatten(1))
        for m, c in zip(means, covariance, strict=True)
    ]
    np.testing.assert_allclose(mixture.nll(truth), -logsumexp(per_mode, 0, weights[:, None]))
    np.testing.assert_array_equal(mixture.marginals()[0, 1, 2], covariance[1, 4:, 4:])


def test_calibration_finds_each_horizons_scale_and_restores_coverage(rng):
    mixture, scales = random_mixture(rng, 3000), torch.tensor([0.5, 2.0, 6.0]).double()
    truth = draw(mixture.inflated(scales.log()), rng)
    found = mixture.calibrate(truth)
    np.testing.assert_allclose(found.exp(), scales, rtol=0.08)
    assert mixture.coverage(truth)[:, 2].double().mean() < 0.6
    assert mixture.inflated(found).coverage(truth).double().mean() == pytest.approx(0.9, abs=0.015)


def test_the_precision_is_banded_plus_low_rank():
    torch.manual_seed(0)
    head = PrecisionHead(config(steps=8, bandwidth=1, rank=2)).requires_grad_(False)
    precision = head(torch.randn(1, 24), torch.randn(1, 48))[0]
    assert torch.linalg.eigvalsh(precision).min() > 0
    assert torch.linalg.matrix_rank(precision[12:, :9], rtol=1e-4) == 2
    assert torch.linalg.matrix_rank(precision[12:, :12], rtol=1e-4) == 2 + 3


def test_distillation_recovers_the_curvature_of_a_known_score():
    torch.manual_seed(0)
    lower = torch.eye(15) * torch.linspace(0.6, 3, 15) - 0.5 * torch.eye(15).roll(-3, 1).tril()
    truth = lower @ lower.T + 0.3
    head, anchor, condition = PrecisionHead(config()), torch.zeros(32, 15), torch.ones(32, 48)

    def loss(_):
        return distillation_loss(head(anchor, condition), anchor, lambda x: -x @ truth)

    minimise(head, loss, rows=1, steps=500, batch=1, rate=1e-2, description="")
    ratios = torch.linalg.eigvals(head(anchor, condition)[0].detach() @ truth.inverse()).real
    np.testing.assert_allclose(ratios, 1, atol=0.05)


def test_the_whole_recipe_recovers_two_modes_and_their_spread(rng):
    """Random walks that drift left or right, with odds and a step size that the context gives."""
    torch.manual_seed(0)

    def examples(count):
        wide = rng.random(count) < 0.5
        side = np.where(rng.random(count) < np.where(wide, 0.8, 0.3), 1, -1)
        steps = rng.normal(0, 1, (count, 5, 3)) * np.where(wide, 0.2, 0.1)[:, None, None]
        steps[..., 0] += 0.4 * side[:, None]
        return Examples(wide[:, None] * 1.0, np.zeros((count, 1, 1)), steps.cumsum(1))

    recipe = Recipe(backbone_steps=2500, head_steps=500, levels=(0.3,))
    model, _ = fit_scope(config(modes=2, kept_modes=2), examples(20_000), examples(1500), recipe)
    mixture = model(
        Examples(np.array([[1.0], [0.0]]), np.zeros((2, 1, 1)), np.zeros(2)).tensors()[0]
    )
    np.testing.assert_allclose(mixture.weights[:, 0], [0.8, 0.7], atol=0.04)
    np.testing.assert_allclose(mixture.means[:, :, -1, 0], [[2, -2], [-2, 2]], atol=0.12)
    deviations = mixture.marginals().diagonal(dim1=-2, dim2=-1).sqrt()[:, 0]
    expected = np.array([0.2, 0.1])[:, None, None] * np.sqrt(np.arange(1, 6))[:, None] * np.ones(3)
    np.testing.assert_allclose(deviations, expected, rtol=0.25)
