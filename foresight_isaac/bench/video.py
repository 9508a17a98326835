"""A finished episode as a GIF or an MP4, in real time. It needs no display and no OpenGL."""

from collections.abc import Sequence
from pathlib import Path

import imageio_ffmpeg
import numpy as np

from foresight_isaac.bench.frames import Frames
from foresight_isaac.core.errors import InputError, unknown
from foresight_isaac.core.files import atomic, claim
from foresight_isaac.core.messages import Command
from foresight_isaac.sim.headless import Run

_PALETTE = "split[a][b];[a]palettegen=128[p];[b][p]paletteuse=dither=none:diff_mode=rectangle"
_FORMATS = {
    ".gif": (10, {"codec": "gif", "pix_fmt_out": "pal8", "output_params": ["-vf", _PALETTE]}),
    ".mp4": (20, {"codec": "libx264", "output_params": ["-crf", "20", "-preset", "veryfast"]}),
}
_HOLD_S = 1.0


def check_target(path: Path, *, replace: bool = True) -> None:
    """Refuse a file that could not be written."""
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"{path}: {unknown('video format', path.suffix, _FORMATS)}")
    claim(path, replace=replace)


def write_video(path: Path, run: Run, commands: Sequence[Command]) -> None:
    """Draw the run, with the plan and tubes of `commands`, one for each tick."""
    check_target(path)
    fps, options = _FORMATS[path.suffix.lower()]
    result, times = run.result, run.trace["t"]
    frames = Frames(run.layout, run.trace, f"{result.scenario}  |  {result.planner}")
    contacts = None if result.contacts is None else result.contact_log
    with atomic(path.absolute()) as partial:
        writer = imageio_ffmpeg.write_frames(
            str(partial), frames.size, fps=fps, quality=None, macro_block_size=2, **options
        )
        writer.send(None)
        try:
            for time in np.arange(0, times[-1] + _HOLD_S, 1 / fps).clip(max=times[-1]):
                tick = int(np.searchsorted(times, time + 1e-9)) - 1
                command = commands[tick] if tick < len(commands) else None
                writer.send(frames.draw(time, command, contacts, result.outcome).tobytes())
        finally:
            writer.close()
