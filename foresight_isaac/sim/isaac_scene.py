"""A layout on Kit's stage, with an episode that Kit's physics callback advances."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import carb.eventdispatcher
import omni.kit.app
import omni.timeline
import omni.usd
from isaacsim.core.experimental.utils.stage import create_new_stage
from isaacsim.core.simulation_manager import IsaacEvents, SimulationManager
from pxr import Sdf, Usd, UsdGeom, UsdPhysics

from foresight_isaac.core.errors import InputError
from foresight_isaac.scenario.arm_layout import ArmLayout
from foresight_isaac.scenario.loading import Layout
from foresight_isaac.sim.episode import Episode
from foresight_isaac.sim.isaac_world import IsaacArm, IsaacBase, OwnBase
from foresight_isaac.sim.world import World
from foresight_isaac.stage.looks import dressed_stage
from foresight_isaac.stage.scenes import OBJECT, PHYSICS, ROOT, add_physics, physics_dt
from foresight_isaac.stage.site import own_body


class IsaacScene:
    """It lasts until `close`, or until Kit closes the stage.

    Attributes:
        episode: A new one begins whenever the timeline stops.
        previous: The last one that ran before that.
        is_over: Whether `episode` has ended.
        failure: What the physics callback raised, which also ends the episode.
    """

    def __init__(
        self,
        stage: Usd.Stage,
        dressed: Usd.Stage,
        layout: Layout,
        begin: Callable[[World], Episode],
    ) -> None:
        """Copy `dressed` to Kit's new, empty `stage`. `begin` makes each episode."""
        if getattr(SimulationManager, "get_active_physics_engine", lambda: "physx")() != "physx":
            raise InputError("Foresight's scenes need PhysX; start Isaac Sim without Newton")
        _copy(dressed, stage)
        SimulationManager.set_physics_sim_device("cpu")
        self.stage, self.is_open, self._begin = stage, True, begin
        self.previous: Episode | None = None
        self._world = _world(stage, layout)
        self._start()
        timeline, context = omni.timeline.get_timeline_interface(), omni.usd.get_context()
        timeline.set_end_time(layout.scenario.timeout_s + 3600)
        # A new stage erases callbacks, so this one is registered after it and removed before.
        self._callback = SimulationManager.register_callback(
            self._on_physics_step, IsaacEvents.PRE_PHYSICS_STEP
        )
        self._subscriptions = [
            timeline.get_timeline_event_stream().create_subscription_to_pop_by_type(
                int(omni.timeline.TimelineEventType.STOP), self._on_stop
            ),
            carb.eventdispatcher.get_eventdispatcher().observe_event(
                event_name=context.stage_event_name(omni.usd.StageEventType.CLOSING),
                on_event=lambda event: self.close(),
                observer_name="foresight_isaac.stage_closing",
            ),
        ]

    def close(self) -> None:
        """Let go of Kit. The prims stay."""
        if self.is_open:
            self.is_open = False
            SimulationManager.deregister_callback(self._callback)
            self._subscriptions.clear()
            self._world.close()
            del self.stage

    def _start(self) -> None:
        self._world.reset()
        self.episode, self.is_over = self._begin(self._world), False
        self.failure: BaseException | None = None

    def _on_stop(self, event: Any) -> None:
        if self.episode.time > 0 or self.is_over:
            self.previous = self.episode
            self._start()

    def _on_physics_step(self, dt: float, context: Any = None) -> None:
        """Kit would log an exception from here at every step, and play on."""
        if self.is_over:
            return
        try:
            if not self._world.is_ready():
                raise RuntimeError("PhysX has no robot; see Isaac Sim's console, then load again")
            if abs(dt - self.episode.task.dt) > 1e-6:
                raise RuntimeError(f"physics steps by {dt:g} s, not {self.episode.task.dt:g} s")
            self.is_over = not self.episode.advance()
        except BaseException as error:  # Kit would swallow Ctrl-C too.
            self.is_over, self.failure = True, error
        if self.is_over and self._world.is_ready():
            with suppress(AssertionError):  # A view of a deleted prim still calls itself ready.
                self._world.halt()


def run_to_end(layout: Layout, begin: Callable[[World], Episode]) -> Episode:
    """One episode on a new stage, without rendering."""
    app, timeline = omni.kit.app.get_app(), omni.timeline.get_timeline_interface()
    scene = IsaacScene(create_new_stage(), dressed_stage(layout), layout, begin)
    try:
        app.update()
        timeline.play()
        app.update()
        while not scene.is_over:
            before = scene.episode.time
            SimulationManager.step()
            if scene.episode.time == before and not scene.is_over:
                raise RuntimeError("Isaac Sim stepped without calling the physics callback")
    finally:
        scene.close()
        timeline.stop()
        app.update()
    if scene.failure is not None:
        raise scene.failure
    return scene.episode


def _copy(dressed: Usd.Stage, stage: Usd.Stage) -> None:
    UsdGeom.SetStageUpAxis(stage, UsdGeom.Tokens.z)
    UsdGeom.SetStageMetersPerUnit(stage, 1.0)
    UsdPhysics.SetStageKilogramsPerUnit(stage, 1.0)
    source, layer = dressed.GetRootLayer(), stage.GetRootLayer()
    with Sdf.ChangeBlock():
        for location in source.subLayerPaths:
            layer.subLayerPaths.append(location)
        for prim in source.rootPrims:
            Sdf.CopySpec(source, prim.path, layer, prim.path)
        del layer.GetPrimAtPath(ROOT).nameChildren[Sdf.Path(PHYSICS).name]
    stage.SetDefaultPrim(stage.GetPrimAtPath(ROOT))
    # SimulationManager learns of a physics scene only when one is defined on the open stage.
    # With a copied one, it would step at 60 Hz, and 6.0 would add a second scene.
    add_physics(stage, round(1 / physics_dt(dressed)))


def _world(stage: Usd.Stage, layout: Layout) -> IsaacArm | IsaacBase:
    if isinstance(layout, ArmLayout):
        return IsaacArm(has_object=bool(stage.GetPrimAtPath(OBJECT)))
    if (site := layout.scenario.site).robot is None:
        return IsaacBase()
    return OwnBase(str(own_body(stage, site).GetPath()), site.steered_point)
