"""An episode in a window, while it runs. It needs a display, but no OpenGL."""

import time
from dataclasses import asdict

from PIL import Image

from foresight_isaac.bench.frames import Frames
from foresight_isaac.core.errors import InputError
from foresight_isaac.core.messages import Command
from foresight_isaac.core.results import Trace
from foresight_isaac.sim.episode import Episode
from foresight_isaac.sim.headless import Run

try:
    import tkinter
except ImportError:
    raise InputError("--view needs Python's tkinter (on Debian and Ubuntu: python3-tk)") from None

_FRAME_S, _HOLD_S = 0.05, 1.5


class Window:
    """Slows the episode to real time. Space pauses it; once closed, it runs on at full speed."""

    def __init__(self, title: str) -> None:
        try:
            self._root = tkinter.Tk(className="foresight")
        except tkinter.TclError as error:
            raise InputError(f"--view needs a display ({error}); use --video instead") from None
        self._root.title(f"Foresight: {title}")
        self._root.resizable(False, False)
        self._root.protocol("WM_DELETE_WINDOW", self._dismiss)
        self._root.bind("<Escape>", self._dismiss)
        self._root.bind("<space>", self._toggle)
        self._picture = tkinter.PhotoImage(master=self._root)
        tkinter.Label(self._root, image=self._picture, borderwidth=0).pack()
        self._title, self._open, self._paused = title, True, False
        self._trace: Trace = {}
        self._frames: Frames | None = None
        self._command: Command | None = None
        self._shown_s, self._due = 0.0, 0.0

    def watch(self, episode: Episode) -> None:
        """Call after each physics step. It shows the motion up to the latest control tick."""
        command, self._command = self._command, episode.command
        if not self._open or command is episode.command or episode.time < self._shown_s + _FRAME_S:
            return
        self._trace.update(episode.trace())
        self._frames = self._frames or Frames(episode.layout, self._trace, self._title)
        contacts = [asdict(contact) for contact in episode.task.judge.contacts]
        while self._open and self._shown_s <= self._trace["t"][-1]:
            self._show(self._frames.draw(self._shown_s, command, contacts), _FRAME_S)
            self._shown_s += _FRAME_S

    def finish(self, run: Run) -> None:
        """Hold the last moment, with the outcome, and close."""
        if self._open:
            self._trace.update(run.trace)
            frames, result = self._frames or Frames(run.layout, run.trace, self._title), run.result
            self._show(
                frames.draw(result.time_s, None, result.contact_log, result.outcome), _HOLD_S
            )
        self._root.destroy()

    def _show(self, frame: Image.Image, seconds: float) -> None:
        self._picture.configure(data=b"P6 %d %d 255 " % frame.size + frame.tobytes(), format="ppm")
        self._due = max(self._due + seconds, time.monotonic() + seconds - _FRAME_S)
        self._root.update()
        while self._open and (self._paused or time.monotonic() < self._due):
            time.sleep(0.005)
            self._root.update()

    def _toggle(self, *_: object) -> None:
        self._paused = not self._paused

    def _dismiss(self, *_: object) -> None:
        self._open = False
        self._root.withdraw()
