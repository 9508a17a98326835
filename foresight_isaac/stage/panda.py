"""Putting the Panda asset on a stage."""

import math

import numpy as np
from pxr import Usd, UsdPhysics

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.files import SCENES
from foresight_isaac.core.robots import MountCfg
from foresight_isaac.core.solids import Solid
from foresight_isaac.geometry import panda
from foresight_isaac.stage.prims import add_solid, apply_physx, place

ASSET = SCENES / "panda" / "panda.usdc"
STIFFNESS, DAMPING = 4000.0, 200.0
"""The arm's drives, in N·m/rad and N·m·s/rad."""


def add_panda(stage: Usd.Stage, path: str, joints: Array, mounts: tuple[MountCfg, ...]) -> None:
    """Reference the asset at the origin, at rest at `joints` [7] with the hand open."""
    stage.DefinePrim(path).GetReferences().AddReference(ASSET.as_posix())
    pose_panda(stage, path, joints)
    for index, mount in enumerate(mounts):
        box = Solid(name=mount.name, size=mount.size, position=mount.position)
        add_solid(stage, f"{path}/panda_hand/mount_{index}", box, (0.25, 0.27, 0.30))


def link_poses(joints: Array, width: float) -> dict[str, Array]:
    """Pose [3, 4] of every link and finger, by name."""
    poses = dict(zip(panda.LINKS, panda.link_frames(joints), strict=True))
    hand = poses["panda_hand"]
    for name, side in zip(panda.FINGERS, (1, -1), strict=True):
        origin = hand @ [0, side * width / 2, panda.FINGER_Z, 1]
        poses[name] = np.column_stack([hand[:, :3], origin])
    return poses


def pose_panda(stage: Usd.Stage, path: str, joints: Array) -> None:
    """Make link poses, joint states and drive targets agree, so that nothing jumps on play."""
    for name, pose in link_poses(joints, panda.OPEN_WIDTH).items():
        place(stage.GetPrimAtPath(f"{path}/{name}"), pose[:, 3], pose[:, :3])
    values = [*map(math.degrees, joints), panda.OPEN_WIDTH / 2, panda.OPEN_WIDTH / 2]
    for name, value in zip(panda.JOINTS, values, strict=True):
        prim = stage.GetPrimAtPath(f"{path}/joints/{name}")
        axis = "linear" if prim.IsA(UsdPhysics.PrismaticJoint) else "angular"
        UsdPhysics.DriveAPI(prim, axis).CreateTargetPositionAttr(value)
        apply_physx(prim, f"PhysicsJointStateAPI:{axis}", {f"state:{axis}:physics:position": value})
