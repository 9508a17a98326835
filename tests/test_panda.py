import itertools

import mujoco
import numpy as np
import pytest
from pxr import Usd, UsdGeom, UsdPhysics
from scipy.spatial.distance import cdist

from foresight_isaac.core.robots import ArmCfg
from foresight_isaac.core.solids import Solid
from foresight_isaac.geometry import panda
from foresight_isaac.geometry.collision import CollisionModel, pack_solids
from foresight_isaac.geometry.ik import solve_ik
from foresight_isaac.geometry.spheres import SELF, fitted_spheres, panda_body, top_speeds
from foresight_isaac.scenario.loading import load_scenario
from foresight_isaac.sim.arm_geometry import ArmGeometry
from foresight_isaac.sim.mujoco_model import read_stage
from foresight_isaac.stage.panda import ASSET, link_poses
from foresight_isaac.stage.scenes import ROBOT, build_stage
from tests.references import plain_clearances, world_spheres

MOUNTS = ArmCfg().mounts


def random_joints(rng, count):
    return rng.uniform(panda.LOWER, panda.UPPER, (count, 7))


def test_the_asset_is_small_and_has_the_makers_joints_and_masses():
    stage = Usd.Stage.Open(str(ASSET))
    assert ASSET.stat().st_size < 5e6
    joints = [
        UsdPhysics.RevoluteJoint.Get(stage, f"/panda/joints/panda_joint{n}") for n in range(1, 8)
    ]
    limits = np.radians(
        [[j.GetLowerLimitAttr().Get(), j.GetUpperLimitAttr().Get()] for j in joints]
    )
    np.testing.assert_allclose(limits.T, [panda.LOWER, panda.UPPER], atol=1e-5)
    masses = [
        UsdPhysics.MassAPI(p).GetMassAttr().Get()
        for p in stage.Traverse()
        if p.HasAPI(UsdPhysics.MassAPI)
    ]
    assert sum(masses) == pytest.approx(17.45, abs=0.01)


def test_kinematics_agree_with_mujoco_on_the_makers_joint_frames(rng):
    model, data = read_stage(build_stage(load_scenario("shelf").layout(0)))
    for joints in random_joints(rng, 20):
        for name, value in zip(panda.JOINTS, [*joints, 0.03, 0.03], strict=True):
            data.joint(name).qpos = value
        mujoco.mj_kinematics(model, data)
        for name, pose in link_poses(joints, 0.06).items():
            body = data.body(f"{ROBOT}/{name}")
            np.testing.assert_allclose(
                np.column_stack([body.xmat.reshape(3, 3), body.xpos]), pose, atol=2e-6
            )


@pytest.mark.parametrize("link", panda.LINKS + panda.FINGERS)
def test_the_spheres_cover_every_mesh(rng, link):
    stage, transforms, clouds = Usd.Stage.Open(str(ASSET)), UsdGeom.XformCache(), []
    for prim in stage.GetPrimAtPath(f"/panda/{link}").GetChildren():
        if prim.IsA(UsdGeom.Mesh):
            mesh = UsdGeom.Mesh(prim)
            corners = np.array(mesh.GetPointsAttr().Get())
            faces = corners[np.reshape(mesh.GetFaceVertexIndicesAttr().Get(), (-1, 3))]
            weights = rng.dirichlet([1, 1, 1], (len(faces), 1 + 6000 // len(faces)))
            points = np.vstack([corners, *(weights @ faces)])
        else:
            points = (rng.uniform(-1, 1, (3000, 3))).clip(-0.5, 0.5)
            points = points[np.abs(points).max(1) == 0.5]
        matrix = np.array(transforms.GetLocalTransformation(prim)[0])
        clouds.append(points @ matrix[:3, :3] + matrix[3, :3])
    spheres = fitted_spheres()[link]
    outside = (cdist(np.vstack(clouds), spheres[:, :3]) - spheres[:, 3]).min(1)
    assert -0.002 < outside.max() <= 1e-6


def test_the_spheres_cover_the_mounts(rng):
    spheres = panda_body(MOUNTS).leaves(panda.HAND)
    for mount in MOUNTS:
        points = mount.position + rng.uniform(-1, 1, (2000, 3)).clip(-0.5, 0.5) * mount.size
        assert (cdist(points, spheres[:, :3]) - spheres[:, 3]).min(1).max() <= 1e-6


@pytest.mark.parametrize(("spread", "cutoff"), [(0.003, 0.02), (0.05, 0.05), (2, 0.02), (0.3, 1)])
def test_the_collision_kernel_matches_brute_force(rng, spread, cutoff):
    body, close = panda_body(MOUNTS, 0.05, (0, 0, 0.107, 0.025)), 0
    for centre in random_joints(rng, 6):
        joints = rng.normal(centre, spread, (70, 7)).clip(panda.LOWER, panda.UPPER)
        solids = [
            Solid(
                shape=shape,
                size=size,
                position=rng.normal(panda.tool_point(centre), 0.12),
                rpy=rng.normal(0, 2, 3),
            )
            for shape, size in [
                ("box", (0.3, 0.1, 0.02)),
                ("cylinder", (0.1, 0.1, 0.3)),
                ("sphere", (0.1,) * 3),
            ]
        ]
        expected = plain_clearances(joints, body, solids).clip(max=cutoff)
        found = CollisionModel(body, pack_solids(solids)).clearances(joints, cutoff)
        np.testing.assert_allclose(found, expected, atol=2e-5)
        close += (expected < cutoff).sum()
    assert close > 20


def test_the_spheres_see_every_collision_that_the_meshes_have(rng):
    layout = load_scenario("shelf").layout(3)
    truth = ArmGeometry(build_stage(layout), layout)
    model, names = CollisionModel(panda_body(MOUNTS), pack_solids(layout.solids)), []
    joints = random_joints(rng, 1500)
    for q, gaps in zip(joints, model.clearances(joints, 0.01), strict=True):
        _, close = truth.measure(np.append(q, [0.04, 0.04]), np.array([5.0, 5, 5]))
        for name in (name for name, gap in close.items() if gap < 0):
            assert gaps[SELF if name == "itself" else 0] < 0, (name, q)
            names.append(name)
    assert 20 < names.count("itself") < len(names)


def test_the_speed_bound_holds_and_is_tight(rng):
    body, joints, speeds = panda_body(MOUNTS), random_joints(rng, 20), rng.normal(0, 1, (20, 7))
    for q, dq, bound in zip(joints, speeds, top_speeds(joints, speeds, body), strict=True):
        fastest = 0
        for direction in itertools.product((-1, 1), repeat=3):
            before, after = (
                np.vstack(world_spheres(x, body, np.array(direction) / 3**0.5))
                for x in (q, q + 1e-6 * dq)
            )
            fastest = max(fastest, np.linalg.norm(after - before, axis=1).max() / 1e-6)
        assert fastest <= bound < 1.25 * fastest


def test_inverse_kinematics_reaches_the_pose_or_says_that_it_cannot(rng):
    truth = rng.uniform(panda.LOWER + 0.4, panda.UPPER - 0.4, (40, 7))
    points = np.array([[panda.tool_point(q), [3, 0, 0]] for q in truth])
    rotations = np.array([panda.link_frames(q)[panda.HAND, :, :3] for q in truth])
    solved = solve_ik(
        truth + rng.normal(0, 0.15, truth.shape), points, rotations, panda.joint_range()
    )
    assert np.isnan(solved[:, 1]).all()
    found = np.flatnonzero(~np.isnan(solved[:, 0, 0]))
    assert len(found) >= 36
    for n in found:
        np.testing.assert_allclose(panda.tool_point(solved[n, 0]), points[n, 0], atol=1e-4)
        np.testing.assert_allclose(
            panda.link_frames(solved[n, 0])[panda.HAND, :, :3], rotations[n], atol=1e-4
        )
