"""What `foresight doctor --isaac` tries, through the code behind the window's buttons."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import omni.kit.app
import omni.ui as ui
from isaacsim.core.version import get_version

from foresight_isaac.core.arrays import Array
from foresight_isaac.extension.drawing import Drawing
from foresight_isaac.extension.entry import TITLE
from foresight_isaac.extension.overlays import OVERLAYS, strokes
from foresight_isaac.extension.preparing import Choice
from foresight_isaac.extension.session import Session
from foresight_isaac.extension.status import Status
from foresight_isaac.extension.window import Panels
from foresight_isaac.sim.headless import run_episode

_PLAY_S, _MOST_FRAMES = 1.0, 1000
_TOLERANCE = 0.05
"""In metres for a base and radians for the arm."""


def checks() -> Iterator[tuple[str, Callable[[], str]]]:
    """Names, and functions that say what they found or raise."""
    yield "Isaac Sim", lambda: get_version()[0]
    yield "Window", _build_window
    for name in ("corridor", "shelf"):
        yield f"{name}: load, play, stop, reload", partial(_cycle, name)
    yield "Extension", _enable_extension


def _build_window() -> str:
    window = ui.Window(f"{TITLE} check", width=440, height=760, visible=True)
    with window.frame:
        panels = Panels()
    try:
        omni.kit.app.get_app().update()
        if panels.status.is_error:
            raise RuntimeError(panels.status.text)
    finally:
        panels.close()
        window.destroy()
    return "built and updated"


def _enable_extension() -> str:
    app = omni.kit.app.get_app()
    if not app.get_extension_manager().set_extension_enabled_immediate("foresight_isaac", True):
        raise RuntimeError("Kit could not enable it; run scripts/install_isaac.py")
    return "found and started"


def _cycle(name: str) -> str:
    session, drawing, traces = Session(Status()), Drawing(), []
    try:
        for reloads in (True, False, True):
            if reloads:
                session.status.start(partial(session.load, Choice(name)))
                while session.status.is_busy:
                    omni.kit.app.get_app().update()
                    session.answer(discard=True)  # This process's stage holds nobody's work.
                _frame(session)
            traces.append(_play(session, drawing))
            session.reset()
            _frame(session)
    finally:
        drawing.show([])
        session.close()
    expected = run_episode(name, overrides={"timeout_s": _PLAY_S + 0.1}).trace["robot"]
    ticks = min(map(len, [expected, *traces]))
    gap = max(np.abs(trace[:ticks] - expected[:ticks]).max() for trace in traces)
    if not gap <= _TOLERANCE:
        raise RuntimeError(f"the robot strays {gap:.3g} from MuJoCo's within {_PLAY_S:g} s")
    return f"three plays of {_PLAY_S:g} s, within {gap:.2g} of MuJoCo's (m or rad)"


def _play(session: Session, drawing: Drawing) -> Array:
    assert session.loaded is not None
    episode = session.loaded.scene.episode
    session.run()
    for _ in range(_MOST_FRAMES):
        _frame(session)
        if episode.time >= _PLAY_S and episode.command is not None:
            drawing.show(strokes(episode.command, OVERLAYS))
            return episode.trace()["robot"]
    raise RuntimeError(f"only {episode.time:g} s passed in {_MOST_FRAMES} frames")


def _frame(session: Session) -> None:
    omni.kit.app.get_app().update()
    session.update()
    if session.status.is_error:
        raise RuntimeError(session.status.text)
