"""Start-up and shutdown. This imports nothing that may be missing, so the window always opens."""

import asyncio
import importlib
import traceback
from types import ModuleType
from typing import Any

import carb
import omni.ext
import omni.kit.actions.core
import omni.kit.menu.utils
import omni.ui as ui
from isaacsim.gui.components.menu import make_menu_item_description

from foresight_isaac.core.files import PACKAGE
from foresight_isaac.sim.kit_python import import_mujoco, import_numba, missing_packages

TITLE, _MENU = "Foresight", "Window"


class ForesightExtension(omni.ext.IExt):
    """Owns the window and its menu item."""

    def on_startup(self, ext_id: str) -> None:
        """Open the window at once, and fill it when the imports are done."""
        self._id = ext_id
        self._panels: Any = None
        self._window = ui.Window(TITLE, width=440, height=760, visible=True)
        self._menu = [make_menu_item_description(ext_id, TITLE, self._show)]
        omni.kit.menu.utils.add_menu_items(self._menu, _MENU)
        self._say("Starting...")
        self._starting = asyncio.ensure_future(self._start())

    def on_shutdown(self) -> None:
        """Leave nothing behind but the prims."""
        self._starting.cancel()
        if self._panels is not None:
            self._panels.close()
        omni.kit.menu.utils.remove_menu_items(self._menu, _MENU)
        omni.kit.actions.core.get_action_registry().deregister_all_actions_for_extension(self._id)
        self._window.destroy()

    async def _start(self) -> None:
        if missing := missing_packages():
            self._ask_to_install(f"Isaac Sim's Python lacks {', '.join(missing)}.")
            return
        try:
            window = await asyncio.to_thread(_import_window)
            with self._window.frame:
                self._panels = window.Panels()
        except Exception as error:
            carb.log_error(traceback.format_exc())
            self._ask_to_install(f"Foresight could not start. {type(error).__name__}: {error}")

    def _ask_to_install(self, problem: str) -> None:
        advice = (
            "Run this in Isaac Sim's folder (with `python`, if it came from pip), then restart:"
        )
        installer = PACKAGE.parent / "scripts" / "install_isaac.py"
        self._say(f"{problem}\n{advice}", f'./python.sh "{installer}"')

    def _say(self, text: str, command: str = "") -> None:
        with self._window.frame, ui.VStack(spacing=6, height=0):
            ui.Label(text, word_wrap=True)
            if command:
                ui.StringField().model.set_value(command)  # A label cannot be copied.

    def _show(self) -> None:
        self._window.visible = True


def _import_window() -> ModuleType:
    import_numba()
    import_mujoco()
    return importlib.import_module("foresight_isaac.extension.window")
