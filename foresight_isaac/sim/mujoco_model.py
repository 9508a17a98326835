"""A MuJoCo model from a USD stage's physics. Bodies and geoms are named by their prim paths."""

import math
from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np
from pxr import Gf, Usd, UsdGeom, UsdPhysics, UsdShade

from foresight_isaac.stage.scenes import physics_dt

_SLIDE, _HINGE = mujoco.mjtJoint.mjJNT_SLIDE, mujoco.mjtJoint.mjJNT_HINGE


def read_stage(stage: Usd.Stage, ghosts: Sequence[str] = ()) -> tuple[Any, Any]:
    """The model, and data at the stage's initial state.

    `ghosts` are prims without colliders. Each becomes a mocap body whose shapes touch nothing.
    """
    reader = _Reader(stage)
    for path in ghosts:
        reader.add_ghost(stage.GetPrimAtPath(path))
    model = reader.spec.compile()
    data = mujoco.MjData(model)
    for name, value in reader.initial.items():
        data.joint(name).qpos = data.actuator(name).ctrl = value
    mujoco.mj_forward(model, data)
    return model, data


def _wxyz(rotation: Any) -> list[float]:
    return [rotation.GetReal(), *rotation.GetImaginary()]


def _pose(matrix: Gf.Matrix4d) -> dict[str, Any]:
    rigid = matrix.RemoveScaleShear()
    return {"pos": list(rigid.ExtractTranslation()), "quat": _wxyz(rigid.ExtractRotationQuat())}


def _matrix(position: Any, rotation: Any) -> Gf.Matrix4d:
    return Gf.Matrix4d(Gf.Rotation(Gf.Quatd(rotation)), Gf.Vec3d(position))


def _value(prim: Usd.Prim, name: str) -> Any:
    """An attribute from a schema that USD may not know; None if it is not authored."""
    return prim.GetAttribute(name).Get() if prim.HasAttribute(name) else None


class _Reader:
    def __init__(self, stage: Usd.Stage) -> None:
        self.spec, self.initial = mujoco.MjSpec(), dict[str, float]()
        self.spec.compiler.degree = False
        option = self.spec.option
        option.timestep = physics_dt(stage)
        # A grasp held by friction creeps without the elliptic cone and a high impedance ratio.
        option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        option.cone, option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 10
        self._stage, self._transforms = stage, UsdGeom.XformCache()
        self._bodies: dict[Any, Any] = {}
        prims = list(stage.Traverse())
        joints = [UsdPhysics.Joint(prim) for prim in prims if prim.IsA(UsdPhysics.Joint)]
        self._joints = {joint.GetBody1Rel().GetTargets()[0]: joint for joint in joints}
        for prim in prims:
            if prim.HasAPI(UsdPhysics.CollisionAPI):
                self._add_collider(prim)

    def add_ghost(self, root: Usd.Prim) -> None:
        pose = _pose(self._transforms.GetLocalToWorldTransform(root))
        body = self.spec.worldbody.add_body(name=str(root.GetPath()), mocap=True, **pose)
        for prim in Usd.PrimRange(root):
            if prim.IsA(UsdGeom.Gprim):
                geom = self._add_geom(body, root, prim)
                geom.contype = geom.conaffinity = 0

    def _body(self, prim: Usd.Prim) -> Any:
        path = prim.GetPath()
        if path not in self._bodies:
            body = self._jointed(self._joints[path]) if path in self._joints else self._free(prim)
            body.name, body.gravcomp = (
                str(path),
                bool(_value(prim, "physxRigidBody:disableGravity")),
            )
            mass = UsdPhysics.MassAPI(prim)
            if mass.GetDiagonalInertiaAttr().HasAuthoredValue():
                body.explicitinertial, body.mass = True, mass.GetMassAttr().Get()
                body.inertia = list(mass.GetDiagonalInertiaAttr().Get())
                body.ipos = list(mass.GetCenterOfMassAttr().Get())
                body.iquat = _wxyz(mass.GetPrincipalAxesAttr().Get())
            self._bodies[path] = body
        return self._bodies[path]

    def _free(self, prim: Usd.Prim) -> Any:
        pose = _pose(self._transforms.GetLocalToWorldTransform(prim))
        body = self.spec.worldbody.add_body(**pose)
        if locked := _value(prim, "physxRigidBody:lockedPosAxis"):
            for axis in range(3):
                if not locked >> axis & 1:
                    body.add_joint(type=_SLIDE, axis=np.eye(3)[axis], ref=pose["pos"][axis])
        else:
            body.add_freejoint()
        return body

    def _jointed(self, joint: UsdPhysics.Joint) -> Any:
        prim, parents = joint.GetPrim(), joint.GetBody0Rel().GetTargets()
        parent = (
            self._body(self._stage.GetPrimAtPath(parents[0])) if parents else self.spec.worldbody
        )
        in_parent = _matrix(joint.GetLocalPos0Attr().Get(), joint.GetLocalRot0Attr().Get())
        in_child = _matrix(joint.GetLocalPos1Attr().Get(), joint.GetLocalRot1Attr().Get())
        body = parent.add_body(**_pose(in_child.GetInverse() * in_parent))
        if prim.IsA(UsdPhysics.FixedJoint):
            return body
        hinge, name = prim.IsA(UsdPhysics.RevoluteJoint), prim.GetName()
        kind, unit = ("angular", math.pi / 180) if hinge else ("linear", 1.0)
        axis = Gf.Vec3d.Axis("XYZ".index(_value(prim, "physics:axis")))
        drive = UsdPhysics.DriveAPI(prim, kind)
        body.add_joint(
            name=name,
            type=_HINGE if hinge else _SLIDE,
            pos=list(in_child.ExtractTranslation()),
            axis=list(in_child.TransformDir(axis)),
            range=[_value(prim, f"physics:{end}Limit") * unit for end in ("lower", "upper")],
            armature=_value(prim, "physxJoint:armature") or 0,
        )
        actuator = self.spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        actuator.set_to_position(
            kp=drive.GetStiffnessAttr().Get() / unit, kv=drive.GetDampingAttr().Get() / unit
        )
        actuator.forcerange = drive.GetMaxForceAttr().Get() * np.array([-1, 1])
        self.initial[name] = _value(prim, f"state:{kind}:physics:position") * unit
        return body

    def _add_geom(self, body: Any, owner: Usd.Prim, prim: Usd.Prim) -> Any:
        to_world = self._transforms.GetLocalToWorldTransform
        matrix = to_world(prim)
        if owner:
            matrix *= to_world(owner).RemoveScaleShear().GetInverse()
        scale = np.linalg.norm(np.array(matrix)[:3, :3], axis=1)
        return body.add_geom(name=str(prim.GetPath()), **_pose(matrix), **self._shape(prim, scale))

    def _add_collider(self, prim: Usd.Prim) -> None:
        owner = prim
        while owner and not owner.HasAPI(UsdPhysics.RigidBodyAPI):
            owner = owner.GetParent()
        geom = self._add_geom(self._body(owner) if owner else self.spec.worldbody, owner, prim)
        material, _ = UsdShade.MaterialBindingAPI(prim).ComputeBoundMaterial("physics")
        # Without a physics material, the one found is the visual one.
        friction = _value(material.GetPrim(), "physics:dynamicFriction") if material else None
        geom.friction[0] = 0.5 if friction is None else friction
        if not owner:
            return
        if owner.GetPath() in self._joints:
            geom.contype, geom.conaffinity = 1, 0  # As in the asset, links pass through each other.
        else:
            geom.mass = UsdPhysics.MassAPI(owner).GetMassAttr().Get()
            geom.solref, geom.solimp[:3], geom.priority = [0.008, 1], [0.99, 0.999, 0.001], 1
            # Rolling and twisting friction let a ball come to rest, and stay put in the hand.
            geom.condim = 6 if prim.IsA(UsdGeom.Sphere) else 1
            geom.friction[1:] = 0.005, 0.002

    def _shape(self, prim: Usd.Prim, scale: Any) -> dict[str, Any]:
        types = mujoco.mjtGeom
        if prim.IsA(UsdGeom.Cube):
            return {"type": types.mjGEOM_BOX, "size": scale * _value(prim, "size") / 2}
        if prim.IsA(UsdGeom.Sphere):
            return {"type": types.mjGEOM_SPHERE, "size": scale * _value(prim, "radius")}
        if prim.IsA(UsdGeom.Cylinder):
            size = [scale[0] * _value(prim, "radius"), scale[2] * _value(prim, "height") / 2, 0]
            return {"type": types.mjGEOM_CYLINDER, "size": size}
        vertices = np.array(UsdGeom.Mesh(prim).GetPointsAttr().Get()) * scale
        mesh = self.spec.add_mesh(name=str(prim.GetPath()), uservert=vertices.ravel())
        return {"type": types.mjGEOM_MESH, "meshname": mesh.name}
