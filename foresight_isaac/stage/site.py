"""A user's stage as the source of a scenario's obstacles, and as its backdrop."""

import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from pxr import Gf, Sdf, Tf, Usd, UsdGeom, UsdPhysics

from foresight_isaac.core.arrays import Array, lengths
from foresight_isaac.core.settings import SettingError
from foresight_isaac.scenario.arm import MAX_OBSTACLES, ArmScenario
from foresight_isaac.scenario.crowd import MAX_WALLS, CrowdScenario
from foresight_isaac.scenario.crowd_layout import CrowdLayout
from foresight_isaac.scenario.loading import AnyScenario, Layout, ScenarioFile, naming
from foresight_isaac.scenario.site import BaseSiteCfg, SiteCfg
from foresight_isaac.stage.colliders import Survey
from foresight_isaac.stage.enclosing import enclose
from foresight_isaac.stage.prims import world_matrix
from foresight_isaac.stage.scenes import FLOOR, ROBOT, ROOT, solid_path
from foresight_isaac.stage.slicing import footprint, outline


def surveyed(
    scenario: ScenarioFile, say: Callable[[str], None] = warnings.warn, *, afresh: bool = False
) -> ScenarioFile:
    """The scenario with its stage's obstacles in it. A stored copy is used unless `afresh`."""
    settings = scenario.settings
    if settings.stage is None or (settings.site.taken is not None and not afresh):
        return scenario
    with naming(scenario.path):
        stage, survey = open_site(settings.stage), Survey()
        list(look_round(stage, settings.site, survey))
        for line in survey.notes():
            say(f"{settings.stage}: {line}")
        if isinstance(settings, CrowdScenario) and settings.site.robot is not None:
            needed = own_radius(stage, settings.site)
            if needed > settings.robot.radius:
                problem = f"must be at least {needed:g} m to enclose {settings.site.robot}"
                raise SettingError("robot.radius", problem)
        return replace(scenario, settings=with_obstacles(settings, survey))


def open_site(location: str) -> Usd.Stage:
    """Open a file or a URL. A part that cannot be found is an error: it may hold obstacles."""
    if "://" not in location and not Path(location).is_file():
        raise SettingError("stage", f"{location}: no such file")
    try:
        stage = Usd.Stage.Open(location)
    except Tf.ErrorException:
        raise SettingError("stage", f"{location}: cannot be opened as USD") from None
    # Isaac Sim 5.1's USD has no `GetCompositionErrors`.
    for root in (stage.GetPseudoRoot(), *stage.GetPrototypes()):
        for index in (prim.GetPrimIndex() for prim in Usd.PrimRange.AllPrims(root)):
            nodes = [index.rootNode] if index.IsValid() else []
            for error in index.localErrors + [e for n in nodes for e in n.layerStack.localErrors]:
                problem = " ".join(str(error).split())
                raise SettingError(
                    "stage", f"a part is missing, so obstacles may be too: {problem}"
                )
    return stage


def to_scenario(stage: Usd.Stage, site: SiteCfg) -> Gf.Matrix4d:
    """From the stage's coordinates to the scenario's."""
    tilt = 90 if UsdGeom.GetStageUpAxis(stage) == UsdGeom.Tokens.y else 0
    return (
        Gf.Matrix4d().SetScale(UsdGeom.GetStageMetersPerUnit(stage))
        * Gf.Matrix4d().SetRotate(Gf.Rotation(Gf.Vec3d.XAxis(), tilt))
        * Gf.Matrix4d().SetTranslate(-Gf.Vec3d(*site.origin))
        * Gf.Matrix4d().SetRotate(Gf.Rotation(Gf.Vec3d.ZAxis(), -math.degrees(site.yaw)))
    )


def look_round(stage: Usd.Stage, site: SiteCfg, survey: Survey) -> Iterator[None]:
    """Fill `survey` with all but the ignored prims and the user's base, a prim at a time."""
    if stage.GetPrimAtPath(ROOT):
        raise SettingError("stage", "already holds a Foresight scene; open your own stage")
    skip = {str(find_prim(stage, path, "site.ignore").GetPath()) for path in site.ignore}
    if isinstance(site, BaseSiteCfg) and site.robot is not None:
        skip.add(str(find_prim(stage, site.robot, "site.robot").GetPath()))
    return survey.walk(stage.GetPseudoRoot(), np.array(to_scenario(stage, site)), skip)


def with_obstacles(settings: AnyScenario, survey: Survey) -> AnyScenario:
    """The settings with the survey's obstacles, in place of any taken before."""
    if not survey.colliders:
        raise SettingError("stage", "has no colliders; add them in Isaac Sim (Physics > Collider)")
    if isinstance(settings, CrowdScenario):
        return _with_walls(settings, survey)
    assert isinstance(settings, ArmScenario)  # A maze refuses the key `stage`.
    found = [solid for collider in survey.colliders for solid in enclose(collider)]
    own = settings.obstacles[: len(settings.obstacles) - (settings.site.taken or 0)]
    if len(own) + len(found) > MAX_OBSTACLES:
        problem = f"needs {len(found)} solids within reach, and the limit is {MAX_OBSTACLES}"
        raise SettingError("stage", f"{problem}; use simpler colliders, or site.ignore")
    changes: dict[str, Any] = {"obstacles": (*own, *found)}
    return replace(settings, site=replace(settings.site, taken=len(found)), **changes)


def _with_walls(settings: CrowdScenario, survey: Survey) -> CrowdScenario:
    site = settings.site
    covered = footprint(survey.colliders, site)
    found = outline(covered, site).tolist()
    own = settings.walls[: len(settings.walls) - (site.taken or 0)]
    if len(own) + len(found) > MAX_WALLS:
        problem = f"its outline has {len(found)} walls, and the limit is {MAX_WALLS}"
        raise SettingError("stage", f"{problem}; set site.region, or raise site.tolerance")
    for key in ("start", "goal"):
        if (place := getattr(settings.robot, key)) is not None and len(place) == 2:
            if shapely.contains_xy(covered, *place):
                raise SettingError(f"robot.{key}", f"{list(place)} is inside an obstacle")
            if site.region and not shapely.contains_xy(shapely.box(*site.region), *place):
                raise SettingError(f"robot.{key}", f"{list(place)} is outside site.region")
    return replace(settings, walls=(*own, *found), site=replace(site, taken=len(found)))


def find_prim(stage: Usd.Stage, path: str, key: str) -> Usd.Prim:
    """The prim that the setting `key` names."""
    is_absolute = path.startswith("/") and Sdf.Path.IsValidPathString(path)
    if not (prim := is_absolute and stage.GetPrimAtPath(path)):
        raise SettingError(key, f"the stage has no prim {path!r}")
    if prim.IsInstanceProxy():
        raise SettingError(key, f"{path} lies inside an instance; name the instance itself")
    return prim


def own_body(stage: Usd.Stage, site: BaseSiteCfg) -> Usd.Prim:
    """The body that takes the velocities: the user's base's root link, or else its first."""
    prims = Usd.PrimRange(find_prim(stage, site.robot or "", "site.robot"))
    bodies = [prim for prim in prims if prim.HasAPI(UsdPhysics.RigidBodyAPI)]
    if not bodies:
        raise SettingError("site.robot", f"{site.robot} holds no rigid body")
    body = next((b for b in bodies if b.HasAPI(UsdPhysics.ArticulationRootAPI)), bodies[0])
    if UsdPhysics.RigidBodyAPI(body).GetKinematicEnabledAttr().Get():
        raise SettingError("site.robot", f"{body.GetPath()} is kinematic, so it takes no velocity")
    return body


def steered_point(stage: Usd.Stage, site: BaseSiteCfg, frame: Gf.Matrix4d) -> Array:
    """[2] where the user's base stands, seen through `frame`. Its body's x axis is forward."""
    pose = np.array(world_matrix(own_body(stage, site)) * frame)
    if (level := np.hypot(*pose[0, :2])) < 0.9 * np.linalg.norm(pose[0, :3]):
        raise SettingError("site.robot", "its body's x axis must point forward, along the floor")
    return pose[3, :2] + site.steered_point * pose[0, :2] / level


def own_radius(stage: Usd.Stage, site: BaseSiteCfg) -> float:
    """Of the disc round the steered point that encloses the user's base, rounded up to 1 cm."""
    frame, parts = to_scenario(stage, site), Survey()
    centre = steered_point(stage, site, frame)
    list(parts.walk(stage.GetPrimAtPath(site.robot), np.array(frame), set()))
    if not parts.colliders:
        raise SettingError("site.robot", f"{site.robot} has no collider, so its size is unknown")
    reach = max(lengths(part.vertices[:, :2] - centre).max() for part in parts.colliders)
    return math.ceil(100 * reach) / 100


def add_backdrop(stage: Usd.Stage, layout: Layout) -> None:
    """Lay the user's file under a built stage. Every opinion goes into the built stage's layer."""
    settings, site = layout.scenario, layout.scenario.site
    theirs = open_site(settings.stage or "")
    stage.GetRootLayer().subLayerPaths.append(theirs.GetRootLayer().identifier)
    frame, prims = to_scenario(theirs, site), iter(theirs.Traverse())
    for prim in prims:
        if prim.IsA(UsdGeom.Xformable):
            _move(stage.GetPrimAtPath(prim.GetPath()), frame)
            prims.PruneChildren()
    off = [prim.GetPath() for prim in theirs.Traverse() if prim.IsA(UsdPhysics.Scene)]
    off += site.ignore
    count = len(layout.walls if isinstance(layout, CrowdLayout) else layout.solids)
    copies = [solid_path(index) for index in range(count - (site.taken or 0), count)]
    if isinstance(layout, CrowdLayout):
        off += [FLOOR, *copies]
        if (robot := layout.scenario.site.robot) is not None:
            x, y = layout.start - steered_point(stage, layout.scenario.site, Gf.Matrix4d(1))
            _move(stage.GetPrimAtPath(robot), Gf.Matrix4d().SetTranslate(Gf.Vec3d(x, y, 0)))
            off.append(ROBOT)
    else:  # The arm's copies still collide, so that the object rests where the judge expects.
        for path in copies:
            UsdGeom.Imageable(stage.GetPrimAtPath(path)).CreatePurposeAttr(UsdGeom.Tokens.guide)
    for path in off:
        if prim := stage.GetPrimAtPath(path):
            prim.SetActive(False)


def _move(prim: Usd.Prim, change: Gf.Matrix4d) -> None:
    """Apply `change`, in the world frame, to a prim and everything below it."""
    if not prim.IsA(UsdGeom.Xformable):
        for child in prim.GetChildren():
            _move(child, change)
        return
    local = world_matrix(prim) * change * world_matrix(prim.GetParent()).GetInverse()
    UsdGeom.Xformable(prim).MakeMatrixXform().Set(local)
