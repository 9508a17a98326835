"""A finished episode as a GIF or an MP4, in real time. It needs no display and no OpenGL."""

from collections.abc import Sequence
from pathlib import Path

import imageio_ffmpeg
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from foresight_isaac.bench.crowd_view import CrowdView
from foresight_isaac.bench.shelf_view import ShelfView
from foresight_isaac.core.errors import InputError, unknown
from foresight_isaac.core.files import atomic, claim
from foresight_isaac.core.messages import Command
from foresight_isaac.scenario.shelf_layout import ShelfLayout
from foresight_isaac.sim.headless import Run

_PALETTE = "split[a][b];[a]palettegen=128[p];[b][p]paletteuse=dither=none:diff_mode=rectangle"
_FORMATS = {
    ".gif": (10, {"codec": "gif", "pix_fmt_out": "pal8", "output_params": ["-vf", _PALETTE]}),
    ".mp4": (20, {"codec": "libx264", "output_params": ["-crf", "20", "-preset", "veryfast"]}),
}
_CAPTION_PX, _HOLD_S = 34, 1.0


def check_target(path: Path) -> None:
    """Refuse a file that could not be written."""
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"{path}: {unknown('video format', path.suffix, _FORMATS)}")
    claim(path, replace=True)


def write_video(path: Path, run: Run, commands: Sequence[Command]) -> None:
    """Draw the run, with the plan and tubes of `commands`, one for each tick."""
    check_target(path)
    fps, options = _FORMATS[path.suffix.lower()]
    layout, result, times = run.layout, run.result, run.trace["t"]
    view = (
        ShelfView(layout, run.trace)
        if isinstance(layout, ShelfLayout)
        else CrowdView(layout, run.trace)
    )
    size, font = (view.size[0], view.size[1] + _CAPTION_PX), ImageFont.load_default(15)
    with atomic(path.absolute()) as partial:
        writer = imageio_ffmpeg.write_frames(
            str(partial), size, fps=fps, quality=None, macro_block_size=2, **options
        )
        writer.send(None)
        try:
            for time in np.arange(0, times[-1] + _HOLD_S, 1 / fps).clip(max=times[-1]):
                tick = int(np.searchsorted(times, time + 1e-9)) - 1
                command = commands[tick] if tick < len(commands) else None
                frame = Image.new("RGB", size, (30, 36, 46))
                frame.paste(view.draw(time, command), (0, _CAPTION_PX))
                contacts = sum(contact["time_s"] <= time for contact in result.contact_log)
                doing = result.outcome if command is None else command.note
                status = [
                    doing,
                    "" if result.contacts is None else f"contacts {contacts}",
                    f"{time:.1f} s",
                ]
                draw, middle = ImageDraw.Draw(frame), _CAPTION_PX // 2
                draw.text(
                    (12, middle), f"{result.scenario}  |  {result.planner}", "white", font, "lm"
                )
                colour = (255, 130, 120) if contacts else "white"
                draw.text(
                    (size[0] - 12, middle), "  |  ".join(filter(None, status)), colour, font, "rm"
                )
                writer.send(frame.tobytes())
        finally:
            writer.close()
