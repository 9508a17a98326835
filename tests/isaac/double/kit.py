"""The application: its modules, its stage, its frames and its extension manager."""

import asyncio
import importlib
import sys
import time
import tomllib
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType, SimpleNamespace

from pxr import Tf, Usd, UsdGeom, UsdPhysics

from tests.isaac.double import physics, ui
from tests.isaac.double.events import Bus, Timeline, TimelineEventType

ROOT = Path(__file__).resolve().parents[3]
BOUND_TO_KIT = (
    "foresight_isaac.extension",
    "foresight_isaac.sim.isaac_s",
    "foresight_isaac.sim.isaac_w",
)


class IExt:
    pass


class Context:
    """`omni.usd.get_context()`, with `open` and `save` for the user's File menu."""

    def __init__(self, kit):
        self._kit, self._stage, self._id, self.selected = kit, None, 0, []

    def open(self, path=None):
        kit = self._kit
        kit.bus.send("CLOSING")
        kit.timeline.stop()
        kit.timeline.commit()
        kit.manager.forget_stage()  # This erases every callback.
        self._stage = Usd.Stage.Open(str(path)) if path else Usd.Stage.CreateInMemory()
        if not path:
            UsdGeom.SetStageUpAxis(self._stage, "Y")
        self._id, self._is_edited = self._id + 1, False
        self._listener = Tf.Notice.Register(Usd.Notice.ObjectsChanged, self._notice, self._stage)
        return self._stage

    def save(self):
        self._stage.Save()
        self._is_edited = False

    def get_stage(self):
        return self._stage

    def get_stage_id(self):
        return self._id

    def has_pending_edit(self):
        return self._is_edited

    def stage_event_name(self, event):
        return event

    def get_selection(self):
        return SimpleNamespace(get_selected_prim_paths=lambda: self.selected)

    def _notice(self, notice, stage):
        self._is_edited = True
        self._kit.manager.notice(notice, stage)


class DebugDraw:
    def __init__(self):
        self.clear_lines()

    def draw_lines(self, starts, ends, colors, widths, /):
        assert {type(each) for each in (starts, ends, colors, widths)} == {list}
        assert len(starts) == len(widths)
        assert set(map(len, starts + ends)) == {3}
        assert set(map(len, colors)) == {4}
        self.lines += zip(starts, ends, colors, strict=True)

    def clear_lines(self):
        self.lines = []


class Kit:
    """Puts its modules in `sys.modules` until `close`.

    Attributes:
        errors: What Kit's console would show.
        frame_s: Simulated time per frame.
    """

    def __init__(self, version):
        self.version, self.errors, self.frame_s, self.frames = version, [], 1 / 60, 0
        self.bus = Bus(self.errors)
        self.timeline, self.context, self.draw = Timeline(self.bus), Context(self), DebugDraw()
        self.manager = (physics.Manager5 if version < "6" else physics.Manager6)(self)
        self.viewport = SimpleNamespace(camera_path="/OmniverseKit_Persp")
        self.windows, self.menus, self.actions, self._extensions = [], [], {}, []
        self._owed_s, self._waiting, self._loop = 0.0, [], asyncio.new_event_loop()
        self._loop.set_exception_handler(lambda loop, context: self.errors.append(context))
        asyncio.set_event_loop(self._loop)
        self.context.open()
        self._installed = set()
        for name, members in self._modules().items():
            vars(self._module(name)).update(members)

    def update(self):
        """One frame: the timeline, then no physics step or several, then the extensions."""
        self.frames += 1
        self.timeline.commit()
        if self.timeline.is_playing() and self.manager.engine:
            scene = UsdPhysics.Scene.Get(self.context.get_stage(), "/Foresight/physics")
            dt = self.manager.dt(scene.GetPrim())
            steps, self._owed_s = divmod(self._owed_s + self.frame_s + 1e-12, dt)
            for _ in range(int(steps)):
                self.manager.simulate(dt)
            self.manager.write_back()
        else:
            time.sleep(0.002)  # Other threads get their turn.
        self.bus.send("update")
        waiting, self._waiting = self._waiting, []
        for future in waiting:
            if not future.done():
                future.set_result(None)
        self._loop.call_soon(self._loop.stop)
        self._loop.run_forever()

    def until(self, condition, frames=100_000):
        for _ in range(frames):
            self.update()
            if condition():
                return
        raise AssertionError("\n".join(["It never happened.", *(w.text for w in self.windows)]))

    async def next_update_async(self):
        self._waiting.append(self._loop.create_future())
        await self._waiting[-1]

    def get_extension_manager(self):
        return self

    def set_extension_enabled_immediate(self, name, enabled):
        """Every `IExt` that a listed module shows is started; shutdown clears its attributes."""
        manifest = tomllib.loads((ROOT / "extension.toml").read_text())
        for entry in manifest["python"]["module"] if enabled else ():
            for value in vars(importlib.import_module(entry["name"])).values():
                if isinstance(value, type) and issubclass(value, IExt):
                    self._extensions.append(value())
                    self._extensions[-1].on_startup(f"{name}-{manifest['package']['version']}")
        while self._extensions and not enabled:
            self._extensions[-1].on_shutdown()
            vars(self._extensions.pop()).clear()
        return True

    def evict(self, prefixes):
        """Forget modules, as Kit does with an extension's. Returns them."""
        names = [name for name in sys.modules if name.startswith(prefixes)]
        return {name: sys.modules.pop(name) for name in names}

    def close(self):
        self.set_extension_enabled_immediate("foresight_isaac", False)
        self.until(lambda: not asyncio.all_tasks(self._loop))
        self._loop.run_until_complete(self._loop.shutdown_default_executor())
        self._loop.close()
        asyncio.set_event_loop(None)
        self.evict(BOUND_TO_KIT)
        for name in self._installed:
            del sys.modules[name]

    def _module(self, name):
        if name not in sys.modules:
            sys.modules[name] = module = ModuleType(name)
            module.__spec__, module.__path__ = ModuleSpec(name, None), []
            self._installed.add(name)
            parent, _, child = name.rpartition(".")
            if parent:
                setattr(self._module(parent), child, module)
        return sys.modules[name]

    def _modules(self):
        async def create_new_stage_async(*, template=None):
            stage = self.context.open()
            await self.next_update_async()
            return stage

        def make_menu_item_description(ext_id, name, onclick_fun, action_name=""):
            self.actions[ext_id] = onclick_fun
            return name

        registry = SimpleNamespace(deregister_all_actions_for_extension=self.actions.pop)
        return {
            "carb": {"log_error": self.errors.append},
            "carb.eventdispatcher": {"get_eventdispatcher": lambda: self.bus},
            "omni.ext": {"IExt": IExt},
            "omni.kit.actions.core": {"get_action_registry": lambda: registry},
            "omni.kit.app": {"get_app": lambda: self, "GLOBAL_EVENT_UPDATE": "update"},
            "omni.kit.menu.utils": {
                "add_menu_items": lambda items, name: self.menus.append((items, name)),
                "remove_menu_items": lambda items, name: self.menus.remove((items, name)),
            },
            "omni.kit.viewport.utility": {"get_active_viewport": lambda: self.viewport},
            "omni.timeline": {
                "get_timeline_interface": lambda: self.timeline,
                "TimelineEventType": TimelineEventType,
            },
            "omni.ui": {name: value for name, value in vars(ui).items() if name[0].isupper()}
            | {"Window": type("Window", (ui.Window,), {"existing": self.windows})},
            "omni.usd": {
                "get_context": lambda: self.context,
                "StageEventType": SimpleNamespace(CLOSING="CLOSING"),
            },
            "isaacsim.core.experimental.prims": {
                kind.__name__: type(kind.__name__, (kind,), {"kit": self})
                for kind in (physics.Articulation, physics.RigidPrim)
            },
            "isaacsim.core.experimental.utils.stage": {
                "create_new_stage": lambda *, template=None: self.context.open(),
                "create_new_stage_async": create_new_stage_async,
            },
            "isaacsim.core.simulation_manager": {
                "SimulationManager": self.manager,
                "IsaacEvents": physics.IsaacEvents,
            },
            "isaacsim.core.version": {"get_version": lambda: (self.version, *[""] * 7)},
            "isaacsim.gui.components.menu": {
                "make_menu_item_description": make_menu_item_description
            },
            "isaacsim.util.debug_draw._debug_draw": {
                "acquire_debug_draw_interface": lambda: self.draw
            },
        }
