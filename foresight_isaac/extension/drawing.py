"""Lines in the viewport."""

from collections.abc import Iterable

from isaacsim.util.debug_draw import _debug_draw

from foresight_isaac.extension.overlays import Stroke


class Drawing:
    """Kit keeps lines until they are cleared, and clearing removes everyone's."""

    def __init__(self) -> None:
        self._interface = _debug_draw.acquire_debug_draw_interface()
        self._has_drawn = False

    def show(self, strokes: Iterable[Stroke]) -> None:
        """Replace what was drawn."""
        starts, ends, colours = (list[tuple[float, ...]]() for _ in range(3))
        widths: list[float] = []
        for points, colour, width in strokes:
            # Neighbouring segments share a corner's tuple, which is the costly part to make.
            corners = list(zip(*points.reshape(-1, 3).T.tolist(), strict=True))
            first, last, each = corners.copy(), corners, points.shape[-2]
            del first[each - 1 :: each], last[::each]
            starts += first
            ends += last
            colours += [colour] * (len(starts) - len(colours))
            widths += [width] * (len(starts) - len(widths))
        if self._has_drawn:
            self._interface.clear_lines()
        if starts:
            self._interface.draw_lines(starts, ends, colours, widths)
        self._has_drawn = bool(starts)
