"""Captioned pictures of an episode, for videos and for the live window."""

from collections.abc import Sequence
from typing import Any

from PIL import Image, ImageDraw, ImageFont

from foresight_isaac.bench.crowd_view import CrowdView
from foresight_isaac.core.messages import Command
from foresight_isaac.core.results import Trace
from foresight_isaac.scenario.crowd_layout import CrowdLayout
from foresight_isaac.scenario.loading import Layout

_CAPTION_PX, _ALARM_S = 34, 0.5
_BAR, _ALARM, _WARNING = (30, 36, 46), (190, 28, 40), (255, 130, 120)


class Frames:
    """`trace` may be updated between frames."""

    def __init__(self, layout: Layout, trace: Trace, title: str) -> None:
        self._view: Any
        if isinstance(layout, CrowdLayout):
            self._view = CrowdView(layout, trace)
        else:
            from foresight_isaac.bench.shelf_view import ShelfView

            self._view = ShelfView(layout, trace)
        self.size = self._view.size[0], self._view.size[1] + _CAPTION_PX
        self._title, self._font = title, ImageFont.load_default(15)

    def draw(
        self,
        time: float,
        command: Command | None,
        contacts: Sequence[dict[str, Any]] | None,
        outcome: str = "",
    ) -> Image.Image:
        """The caption turns red at each contact. `contacts` is None where nothing judged them."""
        past = [contact for contact in contacts or () if contact["time_s"] <= time]
        fresh = bool(past) and time - past[-1]["time_s"] < _ALARM_S
        frame = Image.new("RGB", self.size, _ALARM if fresh else _BAR)
        frame.paste(self._view.draw(time, command), (0, _CAPTION_PX))
        doing = f"hit {past[-1]['other']}" if fresh else command.note if command else outcome
        status = [doing, "" if contacts is None else f"contacts {len(past)}", f"{time:.1f} s"]
        pen, middle = ImageDraw.Draw(frame), _CAPTION_PX // 2
        pen.text((12, middle), self._title, "white", self._font, "lm")
        colour = _WARNING if past and not fresh else "white"
        words = "  |  ".join(filter(None, status))
        pen.text((self.size[0] - 12, middle), words, colour, self._font, "rm")
        return frame
