"""Generate scenes/panda from the maker's description: the USD asset and its collision spheres.

pip install -e ".[assets]"
pip download --no-deps example-robot-data==6.0.0 && unzip example_robot_data*.whl -d data
python scripts/build_panda.py data/cmeel.prefix/share/example-robot-data/robots/panda_description
"""

import json
import math
import shutil
import sys
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, parse

import numpy as np
import trimesh
from fit_spheres import fit_spheres
from pxr import Gf, Kind, Usd, UsdGeom, UsdPhysics, Vt

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.solids import Solid
from foresight_isaac.geometry import panda
from foresight_isaac.stage import prims
from foresight_isaac.stage.panda import ASSET, DAMPING, STIFFNESS, pose_panda

ROOT = "/panda"
BULGES_MM = dict(
    zip(panda.LINKS + panda.FINGERS, (25, 20, 20, 18, 18, 11, 10, 7, 4.5, 2.5, 2.5), strict=True)
)
"""How far each link's spheres may stick out."""
FINGER_DRIVE = (2000.0, 100.0, 20.0)


def numbers(element: Element | None, name: str) -> Array:
    """An attribute's numbers; a missing one is a zero vector, as in URDF."""
    return np.array(("0 0 0" if element is None else element.get(name, "0 0 0")).split(), float)


def origin(element: Element) -> Array:
    """The element's pose [4, 4]."""
    pose = trimesh.transformations.euler_matrix(*numbers(element.find("origin"), "rpy"))
    pose[:3, 3] = numbers(element.find("origin"), "xyz")
    return pose


def load_meshes(folder: Path, element: Element) -> list[Any]:
    """The parts of a visual or collision element, in the link's frame."""
    if (mesh := element.find("geometry/mesh")) is None:
        parts = [trimesh.creation.box(numbers(element.find("geometry/box"), "size"))]
    else:
        name = mesh.attrib["filename"].partition("panda_description/")[2]
        parts = trimesh.load_scene(folder / name).dump()
    return [part.apply_transform(origin(element)) for part in parts]


def add_mesh(stage: Usd.Stage, path: str, mesh: Any, colour: prims.Colour | None) -> Usd.Prim:
    """A triangle mesh with shared vertices."""
    mesh = trimesh.Trimesh(mesh.vertices, mesh.faces)
    shape = UsdGeom.Mesh.Define(stage, path)
    shape.CreatePointsAttr(Vt.Vec3fArray.FromNumpy(mesh.vertices.astype(np.float32)))
    shape.CreateFaceVertexIndicesAttr(mesh.faces.ravel().tolist())
    shape.CreateFaceVertexCountsAttr([3] * len(mesh.faces))
    shape.CreateExtentAttr([Gf.Vec3f(*corner) for corner in mesh.bounds])
    shape.CreateSubdivisionSchemeAttr(UsdGeom.Tokens.none)
    prims.paint(shape, colour)
    return shape.GetPrim()


def add_link(stage: Usd.Stage, folder: Path, link: Element) -> Array:
    """Author one rigid body, and return the spheres that cover it."""
    name = link.attrib["name"]
    path = f"{ROOT}/{name}"
    prim = UsdGeom.Xform.Define(stage, path).GetPrim()
    UsdPhysics.RigidBodyAPI.Apply(prim)
    # The real arm compensates for its own weight.
    prims.apply_physx(prim, "PhysxRigidBodyAPI", {"physxRigidBody:disableGravity": True})
    add_inertia(prim, link)
    visuals = [part for visual in link.findall("visual") for part in load_meshes(folder, visual)]
    for index, part in enumerate(visuals):
        red, green, blue = part.visual.material.baseColorFactor[:3] / 255
        add_mesh(stage, f"{path}/visual_{index}", part, (red, green, blue))
    colliders = []
    for index, element in enumerate(link.findall("collision")):
        colliders += load_meshes(folder, element)
        where = f"{path}/collision_{index}"
        if (box := element.find("geometry/box")) is None:
            collider = add_mesh(stage, where, colliders[-1].convex_hull, None)
            UsdPhysics.CollisionAPI.Apply(collider)
            UsdPhysics.MeshCollisionAPI.Apply(collider).CreateApproximationAttr("convexHull")
        else:
            pose = {key: numbers(element.find("origin"), key) for key in ("xyz", "rpy")}
            table = {"size": numbers(box, "size"), "position": pose["xyz"], "rpy": pose["rpy"]}
            collider = prims.add_solid(stage, where, Solid.from_table(table | {"name": name}), None)
            prims.set_friction(collider, f"{ROOT}/rubber", 1.0)
    surfaces = [part.convex_hull for part in colliders] + visuals
    return fit_spheres(surfaces, BULGES_MM[name] / 1000)


def add_inertia(prim: Usd.Prim, link: Element) -> None:
    """Mass, centre of mass and principal moments."""
    inertia = link.find("inertial/inertia")
    tensor = [[numbers(inertia, "i" + "".join(sorted(a + b)))[0] for b in "xyz"] for a in "xyz"]
    moments, axes = np.linalg.eigh(tensor)
    mass = UsdPhysics.MassAPI.Apply(prim)
    mass.CreateMassAttr(numbers(link.find("inertial/mass"), "value")[0])
    mass.CreateCenterOfMassAttr(Gf.Vec3f(*numbers(link.find("inertial/origin"), "xyz")))
    mass.CreateDiagonalInertiaAttr(Gf.Vec3f(*moments))
    mass.CreatePrincipalAxesAttr(prims.quaternion(axes * np.linalg.det(axes)))


def connect(joint: UsdPhysics.Joint, parent: str | None, child: str, pose: Array) -> None:
    """Attach `child` at `pose` [4, 4] in its parent's frame, or the world's."""
    joint.CreateBody0Rel().SetTargets([f"{ROOT}/{parent}"] if parent else [])
    joint.CreateBody1Rel().SetTargets([f"{ROOT}/{child}"])
    joint.CreateLocalPos0Attr(Gf.Vec3f(*pose[:3, 3]))
    joint.CreateLocalRot0Attr(prims.quaternion(pose[:3, :3]))


def add_driven_joint(stage: Usd.Stage, element: Element, parent: str, child: str) -> None:
    """A joint with limits and a position drive. USD gives angles, and gains, in degrees."""
    path, limit = f"{ROOT}/joints/{element.attrib['name']}", element.find("limit")
    if element.get("type") == "revolute":
        joint, kind, unit = UsdPhysics.RevoluteJoint.Define(stage, path), "angular", 180 / math.pi
        stiffness, damping, force = STIFFNESS, DAMPING, numbers(limit, "effort")[0]
    else:
        joint, kind, unit = UsdPhysics.PrismaticJoint.Define(stage, path), "linear", 1.0
        stiffness, damping, force = FINGER_DRIVE
    # USD has no negative axes, so such a joint's frame is turned half-way round on both sides.
    axis, flip = numbers(element.find("axis"), "xyz"), np.eye(4)
    if axis.sum() < 0:
        flip[0, 0] = flip[1, 1] = -1
    connect(joint, parent, child, origin(element) @ flip)
    joint.CreateLocalRot1Attr(prims.quaternion(flip[:3, :3]))
    joint.CreateAxisAttr("XYZ"[np.abs(axis).argmax()])
    joint.CreateLowerLimitAttr(numbers(limit, "lower")[0] * unit)
    joint.CreateUpperLimitAttr(numbers(limit, "upper")[0] * unit)
    drive = UsdPhysics.DriveAPI.Apply(joint.GetPrim(), kind)
    drive.CreateStiffnessAttr(stiffness / unit)
    drive.CreateDampingAttr(damping / unit)
    drive.CreateMaxForceAttr(force)
    prims.apply_physx(joint.GetPrim(), "PhysxJointAPI", {"physxJoint:armature": 0.1})


def main(folder: Path) -> None:
    """Write panda.usdc, spheres.json and the description's licence."""
    urdf = parse(folder / "urdf" / "panda.urdf").getroot()
    links = {link.attrib["name"]: link for link in urdf.findall("link")}
    joints = {joint.attrib["name"]: joint for joint in urdf.findall("joint")}
    stage = prims.new_stage(ROOT, Kind.Tokens.component)
    root = stage.GetDefaultPrim()
    UsdPhysics.ArticulationRootAPI.Apply(root)
    settings = {"enabledSelfCollisions": False, "solverPositionIterationCount": 32}
    prims.apply_physx(
        root, "PhysxArticulationAPI", {f"physxArticulation:{k}": v for k, v in settings.items()}
    )
    spheres = {name: add_link(stage, folder, links[name]) for name in BULGES_MM}

    UsdGeom.Scope.Define(stage, f"{ROOT}/joints")
    bolt = UsdPhysics.FixedJoint.Define(stage, f"{ROOT}/joints/root_joint")
    connect(bolt, None, "panda_link0", np.eye(4))
    wrist = UsdPhysics.FixedJoint.Define(stage, f"{ROOT}/joints/panda_hand_joint")
    flange = origin(joints["panda_joint8"]) @ origin(joints["panda_hand_joint"])
    connect(wrist, "panda_link7", "panda_hand", flange)
    for name in panda.JOINTS:
        parent, child = (joints[name].findall(end)[0].attrib["link"] for end in ("parent", "child"))
        add_driven_joint(stage, joints[name], parent, child)
    pose_panda(stage, ROOT, np.array(panda.HOME))

    ASSET.parent.mkdir(parents=True, exist_ok=True)
    stage.GetRootLayer().Export(str(ASSET))
    rows = ",\n".join(f' "{name}": {json.dumps(fit.tolist())}' for name, fit in spheres.items())
    ASSET.with_name("spheres.json").write_text(f"{{\n{rows}\n}}\n", encoding="utf-8")
    shutil.copyfile(folder / "LICENSE", ASSET.with_name("LICENSE"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
