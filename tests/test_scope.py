import json
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file, save_file
from scipy.linalg import eigvalsh
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

from foresight_isaac.core.errors import InputError
from foresight_isaac.core.weights import read_header
from foresight_isaac.scope.backbone import DDIM_LEVELS, Backbone
from foresight_isaac.scope.calibration import calibrate, coverage
from foresight_isaac.scope.config import Context, ScopeCfg
from foresight_isaac.scope.distillation import distillation_loss, flatness_penalty
from foresight_isaac.scope.ensemble import ensemble
from foresight_isaac.scope.latent import latent_loss, mode_usage
from foresight_isaac.scope.layers import Stored
from foresight_isaac.scope.mixture import Mixture
from foresight_isaac.scope.model import Scope
from foresight_isaac.scope.precision import PrecisionHead
from foresight_isaac.training.fitting import minimise
from foresight_isaac.training.layers import Learning
from foresight_isaac.training.recipe import Recipe
from foresight_isaac.training.scope import Examples, fit_scope
from foresight_isaac.training.scope_backbone import fit_whitening


def config(**sizes):
    return ScopeCfg(
        **{"steps": 5, "dim": 3, "dt": 1, "features": 1, "item_features": 1, "width": 48} | sizes
    )


def random_mixture(rng, batch):
    roots = rng.normal(0, 0.4, (2, 6, 6))
    parts = [0.7, 0.3], rng.normal(0, 1, (2, 3, 2)), roots @ roots.swapaxes(1, 2) + 0.1 * np.eye(6)
    return Mixture(*(np.repeat([part], batch, axis=0) for part in parts))


def draw(mixture, rng):
    weights, means, covariance = (part[0] for part in mixture)
    modes = rng.choice(2, len(mixture.weights), p=weights)
    noise = np.linalg.cholesky(covariance)[modes] @ rng.normal(size=(len(modes), 6, 1))
    return means[modes] + noise.reshape(-1, 3, 2)


def test_likelihood_and_marginals_match_scipy(rng):
    mixture = random_mixture(rng, 4)
    truth, (weights, means, covariance) = draw(mixture, rng), (part[0] for part in mixture)
    per_mode = [
        multivariate_normal(m.ravel(), c).logpdf(truth.reshape(4, 6))
        for m, c in zip(means, covariance, strict=True)
    ]
    np.testing.assert_allclose(mixture.nll(truth), -logsumexp(per_mode, 0, weights[:, None]))
    np.testing.assert_array_equal(mixture.marginals()[0, 1, 2], covariance[1, 4:, 4:])


def test_calibration_finds_each_horizons_scale_and_restores_coverage(rng):
    mixture, scales = random_mixture(rng, 3000), np.array([0.5, 2.0, 6.0])
    truth = draw(mixture.inflated(np.log(scales)), rng)
    found = calibrate(mixture, truth)
    np.testing.assert_allclose(np.exp(found), scales, rtol=0.08)
    assert coverage(mixture, truth)[:, 2].mean() < 0.6
    assert coverage(mixture.inflated(found), truth).mean() == pytest.approx(0.9, abs=0.015)


def test_the_precision_is_banded_plus_low_rank():
    torch.manual_seed(0)
    head = PrecisionHead(config(steps=8, bandwidth=1, rank=2), Learning({}))
    precision = head.dense(head.factors(torch.randn(1, 24), torch.randn(1, 48)))[0].detach()
    assert torch.linalg.eigvalsh(precision).min() > 0
    assert torch.linalg.matrix_rank(precision[12:, :9], rtol=1e-4) == 2
    assert torch.linalg.matrix_rank(precision[12:, :12], rtol=1e-4) == 2 + 3


def test_distillation_recovers_the_curvature_of_a_known_score():
    torch.manual_seed(0)
    lower = torch.eye(15) * torch.linspace(0.6, 3, 15) - 0.5 * torch.eye(15).roll(-3, 1).tril()
    truth = lower @ lower.T + 0.3
    head = PrecisionHead(config(), layers := Learning({}))
    anchor, condition = torch.zeros(32, 15), torch.ones(32, 48)

    def precision():
        return head.dense(head.factors(anchor, condition))

    def loss(_):
        return distillation_loss(precision(), anchor, lambda x: -x @ truth)

    minimise(layers.parameters(), loss, rows=1, steps=500, batch=1, rate=1e-2, description="")
    ratios = torch.linalg.eigvals(precision()[0].detach() @ truth.inverse()).real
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

    recipe = Recipe(backbone_steps=700, head_steps=200, levels=(0.3,))
    model, _ = fit_scope(config(modes=2, kept_modes=2), examples(20_000), examples(1500), recipe)
    mixture = model(Context(np.array([[1.0], [0.0]]), np.zeros((2, 1, 1))))
    np.testing.assert_allclose(mixture.weights[:, 0], [0.8, 0.7], atol=0.04)
    np.testing.assert_allclose(mixture.means[:, :, -1, 0], [[2, -2], [-2, 2]], atol=0.12)
    deviations = np.sqrt(mixture.marginals().diagonal(0, -2, -1))[:, 0]
    expected = np.array([0.2, 0.1])[:, None, None] * np.sqrt(np.arange(1, 6))[:, None] * np.ones(3)
    np.testing.assert_allclose(deviations, expected, rtol=0.25)


def test_a_known_gaussians_covariance_survives_the_whole_distillation(rng):
    """The axes' correlation has the context's sign, which only the head can express."""
    torch.manual_seed(0)
    walk = 0.01 * np.minimum.outer(np.arange(1, 5), np.arange(1, 5))
    truths = np.array([np.kron(walk, [[1, sign / 2], [sign / 2, 1]]) for sign in (-1, 1)])

    def examples(count):
        signs = np.arange(count) % 2
        draws = np.linalg.cholesky(truths)[signs] @ rng.normal(size=(count, 8, 1))
        return Examples(signs[:, None], np.zeros((count, 1, 1)), draws.reshape(-1, 4, 2))

    cfg = config(steps=4, dim=2, modes=1, kept_modes=1, depth=2)
    recipe = Recipe(backbone_steps=1000, head_steps=300, head_batch=64, levels=(0.35,))
    model, _ = fit_scope(cfg, examples(20_000), examples(1501), recipe)
    found = model(examples(2).context).covariance[:, 0]
    for covariance, truth in zip(found, truths, strict=True):
        assert eigvalsh(truths.mean(0), truth).max() == pytest.approx(2)
        # Deviations in every direction. The noise level blurs the narrowest a little.
        np.testing.assert_allclose(np.sqrt(eigvalsh(covariance, truth)), 1, atol=0.18)


def random_model(**sizes):
    torch.manual_seed(0)
    cfg, rng = config(item_features=2, **sizes), np.random.default_rng(0)
    features, items = rng.normal(size=(200, 1)), rng.random((5, 3, 2))
    items[..., 0] = [1, 1, 0]
    walks = rng.normal(size=(200, cfg.steps, cfg.dim)).cumsum(1)
    layers = Learning(fit_whitening(cfg, features, walks, 0.01))
    Backbone(cfg, layers), PrecisionHead(cfg, layers)
    layers.tensors["backbone.placement.2.weight"].data.normal_(0, 0.5)
    model = Scope(cfg, Stored(layers.arrays() | {"log_scales": rng.normal(size=cfg.steps)}))
    return model, Context(features[:5].astype(np.float32), items.astype(np.float32))


def test_the_network_that_runs_is_the_one_that_was_trained():
    model, context = random_model(encoder_depth=1, central_mode=True)

    def outputs(layers):
        backbone, head = Backbone(model.cfg, layers), PrecisionHead(model.cfg, layers)
        encoded = backbone.encoder(Context(*map(layers.constant, context)))
        condition = backbone.condition(encoded, layers.constant(np.arange(5)))
        anchors = backbone.decode(condition)
        return *backbone.place(encoded), anchors, head.dense(head.factors(anchors, condition))

    pairs = zip(outputs(Stored(model.tensors)), outputs(Learning(model.tensors)), strict=True)
    for run, trained in pairs:
        np.testing.assert_allclose(run, trained, rtol=1e-4, atol=1e-5)


def test_decoding_takes_ddims_straight_steps_towards_the_denoised_estimate():
    model, context = random_model()
    backbone, condition = Backbone(model.cfg, Stored(model.tensors)), model.modes(context).condition
    noisy = np.zeros((len(condition), model.cfg.size), np.float32)
    for level, following in pairwise(DDIM_LEVELS):
        levels = np.full((len(noisy), 1), level, np.float32)
        clean = backbone.denoise(noisy, levels, backbone.modulation(condition))
        noisy = clean + (noisy - clean) * following / level
    np.testing.assert_allclose(backbone.decode(condition), noisy, atol=1e-5)


@pytest.mark.parametrize(
    "sizes", [{}, {"steps": 30, "dim": 2}, {"rank": 0}, {"bandwidth": 0, "memory": 0}, {"steps": 2}]
)
def test_banded_marginals_are_those_of_the_dense_inverse(sizes):
    model, context = random_model(**sizes)
    dense = model(context)
    for fast, slow in zip(model.marginals(context), (*dense[:2], dense.marginals()), strict=True):
        np.testing.assert_allclose(fast, slow, rtol=1e-4, atol=1e-6)


def test_guidance_of_zero_ignores_the_items_and_more_exaggerates_them():
    model, context = random_model(modes=1, kept_modes=1)

    def centres(context, weight):
        model.cfg = replace(model.cfg, guidance=weight)
        modes = model.modes(context)
        return modes.offsets, model.decode(modes)

    blank, plain = centres(context.without_items(), 1), centres(context, 1)
    assert not np.allclose(blank[0], plain[0], atol=1e-3)
    np.testing.assert_allclose(centres(context, 0), blank, atol=1e-5)
    np.testing.assert_allclose(centres(context, 2)[0], 2 * plain[0] - blank[0], atol=1e-5)


def test_the_ensemble_finds_the_spread_of_a_denoiser_that_is_exactly_gaussian():
    model, context = random_model(modes=1, kept_modes=1)
    silent = ("backbone.outlet", "backbone.gate")
    tensors = {k: v for k, v in model.tensors.items() if not k.startswith(silent)}
    model = Scope(model.cfg, Stored(tensors, optional=silent))
    found = ensemble(model, context, 4096, np.random.default_rng(0)).covariance[0, 0]
    root = model.colouring * model.modes(context).scales[0]
    np.testing.assert_allclose(eigvalsh(found, root @ root.T), 1.05, atol=0.15)


def test_the_latent_terms_prefer_modes_that_are_distinct_and_all_in_use():
    def loss(posterior):
        return float(latent_loss(torch.tensor(posterior).log(), 0.0))

    distinct = [[0.999, 0.001], [0.001, 0.999]]
    assert loss(distinct) == pytest.approx(-0.12 * np.log(2), abs=2e-3)
    assert loss([[0.5, 0.5]] * 2) == pytest.approx(0, abs=1e-6)
    assert loss([[0.999, 0.001]] * 2) == pytest.approx(0.2 * np.log(2), abs=2e-3)
    assert mode_usage(torch.tensor(distinct)) == (pytest.approx(2), 2)


def test_the_trace_regulariser_charges_only_a_tube_of_even_size():
    even, colouring = torch.eye(8)[None], torch.eye(8)[None]
    assert flatness_penalty(even, colouring, 4, 0.15) == pytest.approx(0.15)
    assert flatness_penalty(even * torch.arange(1, 9), colouring, 4, 0.15) == 0


def test_weights_of_format_1_give_the_tubes_that_they_gave():
    """The file and its outputs were made by the release that wrote that format."""
    stored = Path(__file__).parent / "stored"
    with np.load(stored / "scope-1.npz") as expected:
        context = Context(*(expected[name] for name in Context._fields))
        mixture = Scope.load("scope-people", stored / "scope-1.safetensors")(context)
        for name, found in mixture._asdict().items():
            np.testing.assert_allclose(found, expected[name], rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("name", ["backbone.outlet.bias", "colouring", "backbone.spare"])
def test_weights_with_a_tensor_too_few_or_too_many_are_refused(tmp_path, name):
    source = Path(__file__).parent / "stored" / "scope-1.safetensors"
    tensors, metadata = load_file(source), {"foresight": json.dumps(read_header(source))}
    if tensors.pop(name, None) is None:
        tensors[name] = np.zeros(3)
    save_file(tensors, tmp_path / "odd.safetensors", metadata)
    with pytest.raises(InputError, match=name):
        Scope.load("scope-people", tmp_path / "odd.safetensors")
