"""Draw the extension's icon, and its preview from two headless episodes."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from foresight_isaac.bench.crowd_view import CrowdView
from foresight_isaac.bench.shelf_view import ShelfView
from foresight_isaac.core.messages import Command
from foresight_isaac.scenario.arm_layout import ArmLayout
from foresight_isaac.sim.headless import run_episode

FOLDER = Path(__file__).resolve().parents[1] / "docs" / "extension"
NIGHT, BLUE, ORANGE = (30, 36, 46), (70, 145, 245), (240, 135, 40)


def icon() -> Image.Image:
    """A robot whose plan bends round a person's forecast."""
    image = Image.new("RGB", (1024, 1024), NIGHT)
    pen = ImageDraw.Draw(image, "RGBA")
    for step in range(5):
        pen.circle((800 - 62 * step, 500 + 55 * step), 85 + 20 * step, (*ORANGE, 50))
    pen.circle((800, 500), 85, ORANGE)
    for t in np.linspace(0, 1, 200):
        weights = np.array([(1 - t) ** 2, 2 * t * (1 - t), t**2])
        pen.circle(tuple(weights @ [[190, 780], [230, 220], [850, 170]]), 26, BLUE)
    pen.circle((190, 780), 110, BLUE)
    corners = Image.new("L", image.size)
    ImageDraw.Draw(corners).rounded_rectangle((0, 0, 1023, 1023), 180, 255)
    image.putalpha(corners)
    return image.reduce(4)


def frame(scenario: str, share: float) -> Image.Image:
    """A moment this far through an episode."""
    commands: list[Command] = []
    _, trace, layout = run_episode(scenario, on_command=commands.append)
    view = ShelfView(layout, trace) if isinstance(layout, ArmLayout) else CrowdView(layout, trace)
    tick = round(share * len(commands))
    return view.draw(trace["t"][tick], commands[tick])


def preview() -> Image.Image:
    """The shelf above the corridor."""
    shelf, crowd = frame("shelf", 0.5), frame("corridor", 0.17)
    crowd.thumbnail(shelf.size)
    image = Image.new("RGB", (shelf.width, shelf.height + crowd.height))
    image.paste(shelf)
    image.paste(crowd, (0, shelf.height))
    return image


if __name__ == "__main__":
    icon().save(FOLDER / "icon.png", optimize=True)
    preview().save(FOLDER / "preview.png", optimize=True)
