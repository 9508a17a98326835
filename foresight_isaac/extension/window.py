"""The contents of the window, brought up to date once a frame."""

from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import carb.eventdispatcher
import omni.kit.app
import omni.ui as ui

from foresight_isaac.control.planners import PLANNERS
from foresight_isaac.core.errors import InputError
from foresight_isaac.extension.drawing import Drawing
from foresight_isaac.extension.overlays import OUTLINE, OVERLAYS, strokes
from foresight_isaac.extension.preparing import Choice
from foresight_isaac.extension.readout import Readout
from foresight_isaac.extension.session import Session
from foresight_isaac.extension.stage_panel import StagePanel
from foresight_isaac.extension.status import Status
from foresight_isaac.extension.widgets import Picker, Switch, Text, button, section
from foresight_isaac.scenario.catalogue import built_in, locate, read_table
from foresight_isaac.scenario.crowd import MAX_PEOPLE

_PLAIN, _ALARM = 0xFFCCCCCC, 0xFF6E6EFF
"""As omni.ui writes colours: alpha, blue, green, red."""


class Panels:
    """Builds its widgets in the current frame of `omni.ui`, and lasts until `close`."""

    def __init__(self) -> None:
        self.status, self._drawing = Status(), Drawing()
        self._session = Session(self.status)
        self._drawn: tuple[Any, ...] = (None, None, None)
        with ui.ScrollingFrame(), ui.VStack(spacing=6, height=0):
            with section("Scenario"):
                self._add_choices()
            self._add_buttons()
            with section("Episode"):
                self._readout = Readout()
                folder = Text("Runs folder", "Each run gets a new folder here", "~/foresight/runs")
                button("Save run", lambda: self._session.save(folder()), self.status)
            with section("Overlays"):
                self._switches = {name: Switch(name) for name in OVERLAYS}
            with section("Your stage", collapsed=True):
                self._stage = StagePanel(self.status, self._crowd_size, self._choose_file)
        self._subscription = carb.eventdispatcher.get_eventdispatcher().observe_event(
            event_name=omni.kit.app.GLOBAL_EVENT_UPDATE,
            on_event=self._on_update,
            observer_name="foresight_isaac.update",
        )

    def close(self) -> None:
        """Let go of Kit."""
        self._subscription = None
        self.status.cancel()
        self._session.close()
        self._drawing.show([])

    def _add_choices(self) -> None:
        self._built_in = Picker("Built in", list(built_in()))
        self._file = Text("Or your file", "The path of a scenario's .toml file")
        self._planners = {
            kind: Picker(f"Planner ({kind})", list(names)) for kind, names in PLANNERS.items()
        }
        self._plugin = Text("Or your planner", "module:name")
        self._seed = Text("Seed", "A whole number that fixes the episode", "0")
        self._people = Text("Crowd size", "Leave it empty for the scenario's own")

    def _add_buttons(self) -> None:
        session, status = self._session, self.status
        actions = {
            "Load": lambda: status.start(partial(session.load, self._choice())),
            "Run": session.run,
            "Pause": session.pause,
            "Step": session.step,
            "Reset": session.reset,
        }
        with ui.HStack(spacing=4, height=0):
            self._buttons = {name: button(name, act, status) for name, act in actions.items()}
        self._message = ui.Label("", word_wrap=True)
        self._question = ui.HStack(spacing=4, height=0, visible=False)
        with self._question:
            button("Discard and load", partial(session.answer, True), status)
            button("Cancel", partial(session.answer, False), status)

    def _choose_file(self, path: Path) -> None:
        self._file.set(str(path))

    def _scenario(self) -> str:
        return str(Path(self._file()).expanduser()) if self._file() else self._built_in()

    def _choice(self) -> Choice:
        planners = {kind: self._plugin() or picker() for kind, picker in self._planners.items()}
        seed = _whole_number(self._seed(), "Seed", 2**32 - 1)
        return Choice(self._scenario(), planners, seed, self._crowd_size())

    def _crowd_size(self) -> int | None:
        return _whole_number(self._people(), "Crowd size", MAX_PEOPLE) if self._people() else None

    def _on_update(self, event: Any) -> None:
        with self.status.catching():
            self._session.update()
            self._stage.update()
            self._readout.show(self._session.loaded)
            self._draw()
        with self.status.catching():
            self._enable()
        self._message.text = self.status.text
        self._message.style = {"color": _ALARM if self.status.is_error else _PLAIN}

    def _enable(self) -> None:
        session, is_free = self._session, not self.status.is_busy
        loaded = session.loaded if is_free else None
        can_start = loaded is not None and not loaded.scene.is_over and not session.is_playing
        enabled = {
            "Load": is_free,
            "Run": can_start,
            "Pause": loaded is not None and session.is_playing,
            "Step": can_start,
            "Reset": loaded is not None,
        }
        for name, widget in self._buttons.items():
            widget.enabled = enabled[name]
        self._question.visible = session.question is not None
        kind = _kind(self._scenario())
        for name, picker in self._planners.items():
            picker.row.visible = kind in (name, None)

    def _draw(self) -> None:
        loaded, outline = self._session.loaded, self._stage.strokes
        command = None if loaded is None else loaded.scene.episode.command
        shown = [name for name, switch in self._switches.items() if switch()]
        if command is self._drawn[0] and outline is self._drawn[1] and shown == self._drawn[2]:
            return
        self._drawn = command, outline, shown
        lines = [] if command is None else list(strokes(command, shown))
        self._drawing.show(lines + (outline if OUTLINE in shown else []))


def _whole_number(text: str, label: str, most: int) -> int:
    if not text.isdecimal() or int(text) > most:
        raise InputError(f"{label}: expected a whole number from 0 to {most}, got {text!r}")
    return int(text)


@lru_cache(maxsize=1)
def _kind(scenario: str) -> str | None:
    """None while a path is being typed: Load says what is wrong with it."""
    with suppress(InputError, OSError):
        return read_table(locate(scenario)).get("kind")
    return None
