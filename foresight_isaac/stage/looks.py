"""What a stage needs to be looked at: materials, lights, a camera and the user's backdrop."""

import numpy as np
from pxr import Gf, Sdf, Usd, UsdGeom, UsdLux, UsdShade, Vt

from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.scenario.crowd_layout import CrowdLayout
from foresight_isaac.scenario.loading import Layout
from foresight_isaac.stage.prims import place
from foresight_isaac.stage.scenes import ROOT, build_stage
from foresight_isaac.stage.site import add_backdrop

CAMERA, _MATERIALS = f"{ROOT}/camera", f"{ROOT}/materials"
_FOCAL, _APERTURE = 24.0, np.array([36.0, 20.25])


def dressed_stage(layout: Layout) -> Usd.Stage:
    """The layout's stage as Isaac Sim shows it, and as it is exported."""
    stage = build_stage(layout)
    UsdGeom.Scope.Define(stage, _MATERIALS)
    for prim in [prim for prim in stage.Traverse() if prim.IsA(UsdGeom.Gprim)]:
        if colours := UsdGeom.Gprim(prim).GetDisplayColorAttr().Get():
            UsdShade.MaterialBindingAPI.Apply(prim).Bind(_material(stage, colours[0]))
        if prim.IsA(UsdGeom.Mesh):
            _smooth(UsdGeom.Mesh(prim))
    UsdLux.DomeLight.Define(stage, f"{ROOT}/sky").CreateIntensityAttr(600.0)
    sun = UsdLux.DistantLight.Define(stage, f"{ROOT}/sun")
    sun.CreateIntensityAttr(1500.0)
    sun.CreateAngleAttr(4.0)
    place(sun, (0, 0, 0), _facing(np.array([-0.5, -0.4, 1.0])))
    _add_camera(stage, layout)
    if layout.scenario.stage is not None:
        add_backdrop(stage, layout)
    return stage


def _material(stage: Usd.Stage, colour: Gf.Vec3f) -> UsdShade.Material:
    path = f"{_MATERIALS}/paint_{bytes(round(255 * channel) for channel in colour).hex()}"
    material = UsdShade.Material.Define(stage, path)
    shader = UsdShade.Shader.Define(stage, f"{path}/surface")
    shader.CreateIdAttr("UsdPreviewSurface")
    shader.CreateInput("diffuseColor", Sdf.ValueTypeNames.Color3f).Set(colour)
    shader.CreateInput("roughness", Sdf.ValueTypeNames.Float).Set(0.55)
    surface = shader.CreateOutput("surface", Sdf.ValueTypeNames.Token)
    material.CreateSurfaceOutput().ConnectToSource(surface)
    return material


def _smooth(mesh: UsdGeom.Mesh) -> None:
    """Give a triangle mesh vertex normals, weighted by area."""
    points = np.array(mesh.GetPointsAttr().Get(), np.float64)
    faces = np.array(mesh.GetFaceVertexIndicesAttr().Get()).reshape(-1, 3)
    first, second, third = points[faces.T]
    normals = np.tile([0, 0, 1e-20], (len(points), 1))
    np.add.at(normals, faces, np.cross(second - first, third - first)[:, None])
    normals /= lengths(normals)[:, None]
    mesh.CreateNormalsAttr(Vt.Vec3fArray.FromNumpy(normals.astype(np.float32)))
    mesh.SetNormalsInterpolation(UsdGeom.Tokens.vertex)


def _facing(back: Array) -> Array:
    """The upright rotation [3, 3] of a camera or a light that looks along `-back`."""
    right = np.cross([0, 0, 1], back)
    axes = np.array([right, np.cross(back, right), back])
    return (axes / lengths(axes)[:, None]).T


def _add_camera(stage: Usd.Stage, layout: Layout) -> None:
    if isinstance(layout, CrowdLayout):
        low, high = layout.bounds()
        if layout.scenario.stage is not None:  # A building may be far larger than the trip.
            low, high = np.sort([layout.start, layout.goal], axis=0) + np.array([[-2], [2]])
        low, high = np.append(low - 0.5, 0), np.append(high + 0.5, 1.8)
        back = np.array([0, -1, 1.3] if (high - low).argmax() == 0 else [1, 0, 1.3])
    else:
        work = np.array([(0, 0, 0), (0, 0, 0.8), *layout.landmarks])
        low, high = work.min(0) - 0.15, work.max(0) + 0.15
        bearing = layout.viewing_bearing
        back = np.array([np.cos(bearing), np.sin(bearing), 0.3])
    rotation = _facing(back)
    corners = np.stack(np.meshgrid(*np.transpose([low, high])), axis=-1).reshape(-1, 3)
    seen = (corners - (low + high) / 2) @ rotation
    distance = (np.abs(seen[:, :2]) * 2 * _FOCAL / _APERTURE + seen[:, 2:]).max()
    camera = UsdGeom.Camera.Define(stage, CAMERA)
    camera.CreateFocalLengthAttr(_FOCAL)
    camera.CreateHorizontalApertureAttr(_APERTURE[0])
    camera.CreateVerticalApertureAttr(_APERTURE[1])
    camera.CreateClippingRangeAttr(Gf.Vec2f(0.05, 1e4))
    place(camera, (low + high) / 2 + distance * rotation[:, 2], rotation)
