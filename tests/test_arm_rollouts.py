"""The arm's rollout kernel against plain NumPy."""

import numpy as np
import pytest

from foresight_isaac.control.arm import rollouts as arm
from foresight_isaac.control.arm.cell import JOINT_MARGIN, carrying
from foresight_isaac.control.arm.config import ArmControlCfg
from foresight_isaac.control.arm.outline import outline
from foresight_isaac.control.mppi import float32_fields
from foresight_isaac.core.solids import Solid
from foresight_isaac.geometry import panda
from foresight_isaac.geometry.collision import pack_capsules
from tests.references import arm_rollout

CFG, START = ArmControlCfg(), np.array([0.2, -0.3, 0, -2.2, 0.1, 1.2, 2.7])
SOLIDS = (
    Solid(size=(0.3, 0.3, 0.02), position=panda.tool_point(START) - [0, 0, 0.07]),
    Solid(shape="cylinder", size=(0.06, 0.06, 0.5), position=(0.45, 0.28, 0.4)),
)
MODEL = carrying(CFG.robot, SOLIDS, 0.025)
HANDS = np.linspace([[0.3, -0.6, 0.5, 0.5, -0.8, 0.4]], [[0.3, -0.1, 0.5, 0.4, -0.4, 0.7]], 30)


def make_problem(rng, **changes):
    values = {
        "joints": START,
        "velocity": rng.normal(0, 0.1, 7),
        "reference": START + rng.normal(0, 0.02, (30, 7)),
        "feedforward": rng.normal(0, 0.1, (30, 7)),
        "comfort": np.linspace(0.06, 0.01, 30),
        "limits": (panda.LOWER + JOINT_MARGIN, panda.UPPER - JOINT_MARGIN),
        "hands": pack_capsules(np.dstack([HANDS, np.full((30, 1), 0.08)])),
        "chances": [0.7],
        "outline": outline(CFG.robot.mounts),
        "floor": [0.003, 0.003, 0.001],
    }
    return arm.ArmProblem(
        **float32_fields(arm.ArmProblem, vars(CFG.mppi) | vars(CFG.robot) | values | changes)
    )


def test_arm_rollouts_match_numpy(rng):
    problem = make_problem(rng)
    controls = np.float32(rng.normal(0, 0.1, (1, 7, 128)) + rng.normal(0, 0.5, (30, 7, 128)))
    joints, terms, unsafe = arm.roll_out(controls.copy(), problem, MODEL.body, MODEL.solids)
    assert (terms.max(1) > 0).all()
    assert unsafe.min() == 0 < unsafe.max()
    for n in range(0, 128, 18):
        expected = arm_rollout(controls[..., n], problem, MODEL.body, SOLIDS, HANDS[:, 0], 0.08)
        np.testing.assert_allclose(joints[..., n], expected[0], atol=1e-5)
        np.testing.assert_allclose(terms[:, n], expected[1], rtol=2e-3, atol=1e-3)
        assert unsafe[n] == expected[2]


@pytest.mark.parametrize("spread", [0, 0.003, 0.02, 0.1])
def test_culling_once_for_all_rollouts_misses_no_sphere(rng, spread):
    problem, paid = make_problem(rng, comfort=np.full(30, 0.03)), 0
    for drift in rng.normal(0, 0.4, (8, 1, 7, 1)):
        controls = np.float32(drift + rng.normal(0, spread, (1, 7, 128)) * np.ones((30, 1, 1)))
        joints, terms, _ = arm.roll_out(controls, problem, MODEL.body, MODEL.solids)
        gaps = MODEL.clearances(joints.swapaxes(1, 2).reshape(-1, 7), 0.03).reshape(30, 128, 3)
        expected = np.square(1 - gaps / 0.03).sum(0).T
        np.testing.assert_allclose(terms[2:5], expected, rtol=2e-3, atol=2e-3)
        paid += expected.max(1)
    assert (paid > 1).all()
