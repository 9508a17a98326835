"""Small helpers over plain `pxr`. Stages are Z-up, in metres and kilograms."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pxr import Gf, Kind, Sdf, Usd, UsdGeom, UsdPhysics, UsdShade

from foresight_isaac.core.arrays import Array
from foresight_isaac.core.solids import Solid

Colour = tuple[float, float, float]


def new_stage(root: str, kind: str = Kind.Tokens.assembly) -> Usd.Stage:
    """An in-memory stage with `root` as its default prim."""
    stage = Usd.Stage.CreateInMemory()
    UsdGeom.SetStageUpAxis(stage, UsdGeom.Tokens.z)
    UsdGeom.SetStageMetersPerUnit(stage, 1.0)
    UsdPhysics.SetStageKilogramsPerUnit(stage, 1.0)
    prim = UsdGeom.Xform.Define(stage, root).GetPrim()
    stage.SetDefaultPrim(prim)
    Usd.ModelAPI(prim).SetKind(kind)
    return stage


def quaternion(rotation: Array) -> Gf.Quatf:
    """From a matrix [3, 3] whose columns are the rotated axes."""
    return Gf.Quatf(Gf.Matrix3d(rotation.T.tolist()).ExtractRotation().GetQuat())


def world_matrix(prim: Usd.Prim) -> Gf.Matrix4d:
    """A prim's transform when the stage starts. As always in USD, it multiplies row vectors."""
    return UsdGeom.XformCache(prim.GetStage().GetStartTimeCode()).GetLocalToWorldTransform(prim)


def place(
    prim: Any, position: Any, rotation: Array | None = None, scale: Sequence[float] | None = None
) -> None:
    """Set a prim's pose relative to its parent."""
    xform = UsdGeom.Xformable(prim)
    xform.ClearXformOpOrder()
    xform.AddTranslateOp().Set(Gf.Vec3d(*map(float, position)))
    xform.AddOrientOp().Set(quaternion(np.eye(3) if rotation is None else rotation))
    if scale is not None:
        xform.AddScaleOp().Set(Gf.Vec3f(*map(float, scale)))


def set_pose(prim: Usd.Prim, position: Any, rotation: Array, frame: int | None = None) -> None:
    """Move a prim that `place` has placed, for good or at one frame of an animation."""
    time = Usd.TimeCode.Default() if frame is None else Usd.TimeCode(frame)
    prim.GetAttribute("xformOp:translate").Set(Gf.Vec3d(*map(float, position)), time)
    prim.GetAttribute("xformOp:orient").Set(quaternion(rotation), time)


def add_solid(
    stage: Usd.Stage, path: str, solid: Solid, colour: Colour | None, *, collides: bool = True
) -> Usd.Prim:
    """A primitive, invisible without a colour. Its name is kept as text, never put in the path."""
    size, scale = np.array(solid.size), None
    if solid.shape == "box":
        shape, scale, size = UsdGeom.Cube.Define(stage, path), solid.size, np.ones(3)
        shape.CreateSizeAttr(1.0)
    elif solid.shape == "cylinder":
        shape = UsdGeom.Cylinder.Define(stage, path)
        shape.CreateRadiusAttr(size[0] / 2)
        shape.CreateHeightAttr(size[2])
    else:
        shape = UsdGeom.Sphere.Define(stage, path)
        shape.CreateRadiusAttr(size[0] / 2)
    shape.CreateExtentAttr([Gf.Vec3f(*(-size / 2)), Gf.Vec3f(*(size / 2))])
    place(shape, solid.position, solid.rotation, scale)
    prim = shape.GetPrim()
    prim.SetDisplayName(solid.name)
    paint(shape, colour)
    if collides:
        UsdPhysics.CollisionAPI.Apply(prim)
    return prim


def paint(shape: UsdGeom.Gprim, colour: Colour | None) -> None:
    """Give a shape its colour, or mark it as a guide that renderers skip."""
    if colour is None:
        shape.CreatePurposeAttr(UsdGeom.Tokens.guide)
    else:
        shape.CreateDisplayColorAttr([Gf.Vec3f(*colour)])


def set_friction(prim: Usd.Prim, material_path: str, friction: float) -> None:
    """Bind a physics material that does not bounce."""
    material = UsdShade.Material.Define(prim.GetStage(), material_path)
    physics = UsdPhysics.MaterialAPI.Apply(material.GetPrim())
    physics.CreateStaticFrictionAttr(friction)
    physics.CreateDynamicFrictionAttr(friction)
    physics.CreateRestitutionAttr(0.0)
    UsdShade.MaterialBindingAPI.Apply(prim).Bind(material, materialPurpose="physics")


def apply_physx(prim: Usd.Prim, schema: str, values: dict[str, Any]) -> None:
    """Author a PhysX schema by name, since plain USD does not ship their classes."""
    types = {
        bool: Sdf.ValueTypeNames.Bool,
        int: Sdf.ValueTypeNames.Int,
        float: Sdf.ValueTypeNames.Float,
        str: Sdf.ValueTypeNames.Token,
    }
    prim.AddAppliedSchema(schema)
    for name, value in values.items():
        kind = Sdf.ValueTypeNames.UInt if name.endswith("PerSecond") else types[type(value)]
        prim.CreateAttribute(name, kind, custom=False).Set(value)
