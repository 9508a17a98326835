"""Labelled rows of `omni.ui`, each read by calling it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import omni.ui as ui
import omni.usd

from foresight_isaac.extension.status import Status

_LABEL_WIDTH = 130


@contextmanager
def section(title: str, *, collapsed: bool = False) -> Iterator[None]:
    """A titled column that folds."""
    with ui.CollapsableFrame(title, collapsed=collapsed, height=0), ui.VStack(spacing=4, height=0):
        yield


@contextmanager
def row(label: str, hint: str = "") -> Iterator[Any]:
    """Yields the row, which can be hidden."""
    stack = ui.HStack(spacing=4, height=0)
    with stack:
        ui.Label(label, width=_LABEL_WIDTH, tooltip=hint)
        yield stack


def button(label: str, action: Callable[[], object], status: Status) -> Any:
    """Whatever `action` raises is shown."""

    def click() -> None:
        with status.catching():
            action()

    return ui.Button(label, clicked_fn=click, height=24)


class Picker:
    """One of a few names."""

    def __init__(self, label: str, names: Sequence[str]) -> None:
        with row(label) as self.row:
            self._names, self._box = names, ui.ComboBox(0, *names)

    def __call__(self) -> str:
        return self._names[self._box.model.get_item_value_model().as_int]


class Text:
    """A line of text. With `selects`, a button fills it with the selected prims."""

    def __init__(self, label: str, hint: str, text: str = "", *, selects: bool = False) -> None:
        with row(label, hint) as self.row:
            self._field = ui.StringField(tooltip=hint)
            if selects:
                ui.Button("Selected", clicked_fn=self._take_selection, width=70)
        self.set(text)

    def __call__(self) -> str:
        return self._field.model.as_string.strip().strip('"')

    def set(self, text: str) -> None:
        """Replace the text."""
        self._field.model.set_value(text)

    def _take_selection(self) -> None:
        self.set(" ".join(omni.usd.get_context().get_selection().get_selected_prim_paths()))


class Switch:
    """On at first."""

    def __init__(self, label: str) -> None:
        with ui.HStack(spacing=4, height=0):
            self._box = ui.CheckBox(width=20)
            ui.Label(label)
        self._box.model.set_value(True)

    def __call__(self) -> bool:
        return self._box.model.as_bool
