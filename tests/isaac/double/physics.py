"""`SimulationManager` and the experimental prims, over MuJoCo."""

import weakref
from enum import Enum
from types import SimpleNamespace

import mujoco
import numpy as np
from pxr import Gf, Sdf, Usd, UsdGeom, UsdPhysics

from tests.isaac.double.events import TimelineEventType


class IsaacEvents(Enum):
    PHYSICS_READY, PRE_PHYSICS_STEP = "ready", "step"


class Manager:
    """What the two versions share. `engine` is MuJoCo's model and data, from Play until Stop."""

    def __init__(self, kit):
        self._kit, self.engine, self.device = kit, None, "cuda"
        self._callbacks, self._next_id, self.scenes, self._authored = {}, 0, [], {}
        self._subscriptions = [
            kit.bus.subscribe(int(TimelineEventType.PLAY), self._on_play),
            kit.bus.subscribe(int(TimelineEventType.STOP), self._on_stop),
        ]

    def set_physics_sim_device(self, val):
        self.device = val

    def forget_stage(self):
        self._next_id, self.scenes, self.engine = 0, [], None
        self._callbacks.clear()

    def notice(self, notice, stage):
        """A physics scene is tracked only if it is defined, alone, on the open stage."""
        for path in notice.GetResyncedPaths():
            fields = notice.GetChangedFields(path)
            is_defined = path.IsPrimPath() and "typeName" in fields and "apiSchemas" not in fields
            if is_defined and stage.GetPrimAtPath(path).IsA(UsdPhysics.Scene):
                self.scenes.append(stage.GetPrimAtPath(path))
        for path in notice.GetChangedInfoOnlyPaths() if self.engine else ():
            self._follow_static(stage.GetPrimAtPath(path.GetPrimPath()))

    def tracked_dt(self):
        return self.dt(self.scenes[0]) if self.scenes else 1 / 60

    def dt(self, scene):
        return 1 / scene.GetAttribute("physxScene:timeStepsPerSecond").Get()

    def simulate(self, dt):
        self._kit.timeline.is_stepping = True
        self._kit.bus.send(IsaacEvents.PRE_PHYSICS_STEP, float(np.float32(dt)), object())
        self._kit.timeline.is_stepping = False
        self.engine[0].opt.timestep = dt
        mujoco.mj_step(*self.engine)

    def write_back(self):
        """Bodies' positions go to USD each frame, and are put back on Stop."""
        mujoco.mj_kinematics(*self.engine)
        for translate in self._authored:
            translate.Set(Gf.Vec3d(*self.engine[1].body(str(translate.GetPrimPath())).xpos))

    def _register(self, event, function):
        self._callbacks[self._next_id] = self._kit.bus.subscribe(event, function)
        self._next_id += 1
        return self._next_id - 1

    def _on_play(self, event):
        stage = self._kit.context.get_stage()
        if self.engine is not None or not stage.GetPrimAtPath("/Foresight"):
            return
        # Not at the top: the extension must be the first to import Numba.
        from foresight_isaac.sim.mujoco_model import read_stage

        assert self.device == "cpu"
        assert sum(prim.IsA(UsdPhysics.Scene) for prim in stage.Traverse()) == 1
        # Of a user's stage, only the cubes are simulated.
        cubes = [prim.GetPath() for prim in stage.Traverse() if prim.IsA(UsdGeom.Cube)]
        mask = Usd.StagePopulationMask([Sdf.Path("/Foresight"), *cubes])
        self.engine = model, data = read_stage(Usd.Stage.OpenMasked(stage.GetRootLayer(), mask))
        bodies = [stage.GetPrimAtPath(model.body(row).name) for row in range(1, model.nbody)]
        for prim in bodies:
            if not prim.GetPath().HasPrefix("/Foresight"):  # The floor drags on a user's base.
                model.geom_condim[model.geom_bodyid == model.body(str(prim.GetPath())).id] = 3
            elif translate := prim.GetAttribute("xformOp:translate"):
                self._authored[translate] = translate.Get()
        mujoco.mj_step(model, data, 2)  # Warm-up steps, which no callback sees.
        self._kit.bus.send(IsaacEvents.PHYSICS_READY)

    def _on_stop(self, event):
        self.engine = None
        while self._authored:
            translate, value = self._authored.popitem()
            translate.Set(value)

    def _follow_static(self, prim):
        model = self.engine[0]
        geom = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_GEOM, str(prim.GetPath()))
        if geom >= 0 and model.geom_bodyid[geom] == 0:
            model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_MIDPHASE  # Its tree is stale.
            pose = UsdGeom.XformCache().GetLocalToWorldTransform(prim)
            self.engine[1].geom_xpos[geom] = model.geom_pos[geom] = pose.ExtractTranslation()


class Manager5(Manager):
    def register_callback(self, callback, event, order=0, name=None):
        owner, method = weakref.proxy(callback.__self__), callback.__name__
        return self._register(event, lambda first, *_: getattr(owner, method)(first))

    def deregister_callback(self, callback_id):
        if self._callbacks.pop(callback_id, None) is None:
            raise Exception(f"callback with id {callback_id} doesn't exist to be deregistered")

    def step(self, render=False):
        self.simulate(self.tracked_dt())


class Manager6(Manager):
    def register_callback(self, callback, event, *, order=0, **kwargs):
        return self._register(event, callback)  # Its wrapper holds the method's owner strongly.

    def deregister_callback(self, uid):
        if self._callbacks.pop(uid, None) is None:
            self._kit.errors.append(f"Unable to deregister callback with uid '{uid}'")
            return False
        return True

    def step(self, *, steps=1, callback=None, update_fabric=False):
        for _ in range(steps):
            self.simulate(self.tracked_dt())


class Prim:
    """Subclassed with a `kit`. Its view is made at Play and lost at Stop."""

    kit = None

    def __init__(self, paths):
        assert self.kit.context.get_stage().GetPrimAtPath(paths), "no such prim"
        self._path, self._view, self._buffers = paths, None, {}
        event = IsaacEvents.PHYSICS_READY
        self._callback_ids = [self.kit.manager.register_callback(self._on_physics_ready, event)]
        self._stop = self.kit.bus.subscribe(int(TimelineEventType.STOP), lambda event: None)

    def __del__(self):
        self._deregister_callbacks()

    def is_physics_tensor_entity_valid(self):
        return self._view is not None and self._view is self.kit.manager.engine

    def _deregister_callbacks(self):
        for callback_id in self._callback_ids:
            self.kit.manager.deregister_callback(callback_id)
        self._callback_ids = []

    def _on_physics_ready(self, event):
        self._view = self.kit.manager.engine

    def _engine(self):
        assert self.is_physics_tensor_entity_valid(), "the view is not valid; play first"
        return self._view

    def _array(self, name, values):
        """Like a Warp array, in a buffer that the next call overwrites."""
        buffer = self._buffers.setdefault(name, np.empty((1, len(values)), np.float32))
        buffer[0] = values
        return SimpleNamespace(numpy=lambda: buffer)


class RigidPrim(Prim):
    def get_world_poses(self, *, indices=None):
        mujoco.mj_kinematics(*self._engine())
        body = self._engine()[1].body(self._path)
        return self._array("position", body.xpos), self._array("wxyz", body.xquat)

    def get_velocities(self, *, indices=None):
        speeds = np.pad(self._speeds(), (0, 4))
        return self._array("linear", speeds[:3]), self._array("angular", speeds[3:6])

    def set_velocities(self, linear_velocities=None, angular_velocities=None, *, indices=None):
        linear, angular = (
            np.broadcast_to(np.float32(each), (1, 3))[0]
            for each in (linear_velocities, angular_velocities)
        )
        local = angular @ self._engine()[1].body(self._path).xmat.reshape(3, 3)
        speeds = self._speeds()
        speeds[:] = np.concatenate([linear, local])[: len(speeds)]

    def _speeds(self):
        model, data = self._engine()
        body = model.body(self._path)
        return data.qvel[body.dofadr[0] :][: body.dofnum[0]]


class Articulation(Prim):
    def get_dof_indices(self, names):
        indices = np.array([self._names().index(name) for name in names], np.int32)
        return SimpleNamespace(numpy=lambda: indices)

    def get_dof_positions(self, *, indices=None, dof_indices=None):
        return self._array("positions", [self._engine()[1].joint(n).qpos[0] for n in self._names()])

    def get_dof_velocities(self, *, indices=None, dof_indices=None):
        return self._array("speeds", [self._engine()[1].joint(n).qvel[0] for n in self._names()])

    def set_dof_position_targets(self, positions, *, indices=None, dof_indices=None):
        names = self._names() if dof_indices is None else np.take(self._names(), dof_indices)
        targets = np.broadcast_to(np.float32(positions), (1, len(names)))[0]
        for name, target in zip(names, targets, strict=True):
            self._engine()[1].actuator(name).ctrl = target

    def _names(self):
        """The stage's order until Play, and then the engine's, which is another."""
        names = [f"panda_joint{n}" for n in range(1, 8)] + [
            f"panda_finger_joint{n}" for n in (1, 2)
        ]
        return names[4:] + names[3::-1] if self.is_physics_tensor_entity_valid() else names
