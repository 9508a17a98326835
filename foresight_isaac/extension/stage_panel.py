"""The window's section for the user's own stage."""

import asyncio
from collections.abc import Callable
from pathlib import Path

import omni.ui as ui
import omni.usd

from foresight_isaac.core.errors import InputError
from foresight_isaac.extension import setting_up
from foresight_isaac.extension.overlays import Stroke
from foresight_isaac.extension.setting_up import ARM, ROBOTS, Form, Preview
from foresight_isaac.extension.status import Status
from foresight_isaac.extension.widgets import Picker, Text, button

_PLACE = "a prim's path, or coordinates in metres with Z up"
_DEFAULT_PEOPLE = 4


class StagePanel:
    """Previews what a robot would avoid, and saves the set-up.

    Attributes:
        strokes: The preview's lines, until its stage is closed.
    """

    def __init__(
        self, status: Status, people: Callable[[], int | None], on_saved: Callable[[Path], None]
    ) -> None:
        self.strokes: list[Stroke] = []
        self._status, self._people, self._on_saved = status, people, on_saved
        self._stage_id: int | None = None
        self._robot = Picker("Robot", ROBOTS)
        self._fields = {
            "start": Text("Start", f"Your base's prim, or else {_PLACE}", selects=True),
            "goal": Text("Goal", f"For the base, or for the ball's centre: {_PLACE}", selects=True),
            "object": Text("Object", f"The centre of a 5 cm ball: {_PLACE}", selects=True),
            "floor": Text("Floor", "Its height in the stage, in metres", "0"),
            "height": Text("Height", "Of the robot, in metres", "1.0"),
            "region": Text("Region", "Optional: x0 y0 x1 y1 that the base stays in, in metres"),
            "ignore": Text("Ignore", "Optional: prims to switch off", selects=True),
        }
        self._file = Text("Set-up file", "A new .toml file", "~/foresight/my-stage.toml")
        with ui.HStack(spacing=4, height=0):
            self._buttons = [
                button("Preview", lambda: status.start(self._preview), status),
                button("Save set-up", lambda: status.start(self._save), status),
            ]

    def update(self) -> None:
        """Once a frame."""
        if self.strokes and self._stage_id != omni.usd.get_context().get_stage_id():
            self.strokes = []
        is_arm = self._robot() == ARM
        self._fields["object"].row.visible = is_arm
        for name in ("floor", "height", "region"):
            self._fields[name].row.visible = not is_arm
        for widget in self._buttons:
            widget.enabled = not self._status.is_busy

    async def _preview(self) -> None:
        self._status.say("\n".join((await self._survey()).notes))

    async def _save(self) -> None:
        context, path = omni.usd.get_context(), Path(self._file()).expanduser()
        stage = context.get_stage()
        if stage is None or stage.GetRootLayer().anonymous or context.has_pending_edit():
            raise InputError("Save your stage first: the set-up refers to its file.")
        found = await self._survey()
        await asyncio.to_thread(setting_up.save, found.scenario, path)
        self._on_saved(path)
        self._status.say("\n".join([f"Saved {path}. Press Load.", *found.notes]))

    async def _survey(self) -> Preview:
        context, people = omni.usd.get_context(), self._people()
        if (stage := context.get_stage()) is None:
            raise InputError("Open your stage first.")
        self.strokes, self._stage_id = [], context.get_stage_id()
        self._status.say("Reading the stage...")
        texts = {name: field() for name, field in self._fields.items()}
        form = Form(
            robot=self._robot(), people=_DEFAULT_PEOPLE if people is None else people, **texts
        )
        found = await setting_up.preview(stage, form)
        self.strokes = found.strokes
        return found
