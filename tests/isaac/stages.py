"""Stages that a user might bring. They are written in metres with Z up, and stored otherwise."""

import numpy as np
from pxr import Gf, Usd, UsdGeom, UsdPhysics

from foresight_isaac.core.solids import Solid
from foresight_isaac.stage.prims import add_solid, place

FRAMES = [("Z", 1.0), ("Y", 0.01)]
_CORNERS = np.array([(x, y, z) for x in (0, 1) for y in (0, 1) for z in (0, 1)])
_QUADS = [(0, 1, 3, 2), (4, 6, 7, 5), (0, 4, 5, 1), (2, 3, 7, 6), (0, 2, 6, 4), (1, 5, 7, 3)]


def empty(path, up="Z", unit=1.0):
    stage = Usd.Stage.CreateNew(str(path))
    UsdGeom.SetStageUpAxis(stage, up)
    UsdGeom.SetStageMetersPerUnit(stage, unit)
    world = UsdGeom.Xform.Define(stage, "/World")
    world.AddRotateXOp().Set(-90 * (up == "Y"))
    world.AddScaleOp().Set(Gf.Vec3f(1 / unit))
    UsdPhysics.Scene.Define(stage, "/World/physics")
    return stage


def box(stage, path, size, position, **keys):
    return add_solid(stage, path, Solid(size=size, position=position, **keys), (0.5, 0.5, 0.5))


def mesh(stage, path, boxes, collides=True):
    """One mesh of quads, from the lower and upper corners of boxes."""
    shape = UsdGeom.Mesh.Define(stage, path)
    shape.CreatePointsAttr(np.vstack([np.where(_CORNERS, hi, lo) for lo, hi in boxes]).tolist())
    shape.CreateFaceVertexCountsAttr([4] * 6 * len(boxes))
    shape.CreateFaceVertexIndicesAttr(
        [8 * n + i for n in range(len(boxes)) for q in _QUADS for i in q]
    )
    if collides:
        UsdPhysics.CollisionAPI.Apply(shape.GetPrim())
    return shape


def warehouse(path, up="Z", unit=1.0):
    """A 12 by 8 m one-mesh building. A wall at x = 6 has a doorway from y = 5 to 7."""
    stage = empty(path, up, unit)
    shell = [((0, 0, 0), (12, 8, 3)), ((5.9, 0, 0), (6.1, 5, 3)), ((5.9, 7, 0), (6.1, 8, 3))]
    mesh(stage, "/World/building", [*shell, ((5.9, 5, 2), (6.1, 7, 3))])
    box(stage, "/World/slab", (14, 10, 0.2), (6, 4, -0.1))
    mesh(stage, "/World/poster", [((1, 7, 0), (2, 7.1, 1))], collides=False)
    stage.CreateClassPrim("/Pallet")
    mesh(stage, "/Pallet/load", [((-0.5, -0.5, 0), (0.5, 0.5, 0.8))])
    for index, (x, y) in enumerate([(3, 1), (9, 4)]):
        pallet = UsdGeom.Xform.Define(stage, f"/World/pallet_{index}").GetPrim()
        pallet.GetReferences().AddInternalReference("/Pallet")
        pallet.SetInstanceable(True)
        place(pallet, (x, y, 0))
    posts = UsdGeom.PointInstancer.Define(stage, "/World/posts")
    box(stage, "/World/posts/post", (0.2, 0.2, 2), (0, 0, 1), shape="cylinder")
    posts.CreatePrototypesRel().SetTargets(["/World/posts/post"])
    posts.CreateProtoIndicesAttr([0, 0])
    posts.CreatePositionsAttr([(2, 6, 0), (11, 7, 0)])
    place(UsdGeom.Xform.Define(stage, "/World/dock"), (10, 1.5, 0))
    stage.Save()
    return stage


def add_cart(stage, position=(2, 3, 0.1), yaw=0.0):
    """A 40 by 30 cm body that rests on the floor."""
    cart = UsdGeom.Xform.Define(stage, "/World/cart").GetPrim()
    place(cart, position, Solid(size=(1, 1, 1), position=position, rpy=(0, 0, yaw)).rotation)
    UsdPhysics.RigidBodyAPI.Apply(cart)
    UsdPhysics.MassAPI.Apply(cart).CreateMassAttr(20.0)
    box(stage, "/World/cart/hull", (0.4, 0.3, 0.2), (0, 0, 0))
    stage.Save()


def workbench(path, up="Z", unit=1.0):
    """An arm's mount at (2, 1, 0.8), facing +y and a one-mesh shelf with a ball in it."""
    stage = empty(path, up, unit)
    box(stage, "/World/bench", (1.2, 1.6, 0.8), (2, 1.3, 0.4))
    boards = [((1.55, 1.53, z), (2.45, 1.87, z + 0.02)) for z in (1.0, 1.4)]
    sides = [((x, 1.53, 0.8), (x + 0.02, 1.87, 1.42)) for x in (1.53, 2.45)]
    mesh(stage, "/World/shelf", boards + sides)
    box(stage, "/World/ball", (0.05,) * 3, (2, 1.62, 1.045), shape="sphere")
    box(stage, "/World/far", (1, 1, 1), (9, 9, 0.5))
    facing_y = np.array([[0, -1, 0], [1, 0, 0], [0, 0, 1]], float)
    place(UsdGeom.Xform.Define(stage, "/World/mount"), (2, 1, 0.8), facing_y)
    stage.Save()
    return stage
