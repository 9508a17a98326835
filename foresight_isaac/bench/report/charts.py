"""Small inline SVG charts. Each has the same size whatever the number of episodes."""

import math
from collections.abc import Sequence

import numpy as np

from foresight_isaac.bench.summary import Row

_WIDTH, _HEIGHT, _BINS = 560, 34, 112


def interval_bar(value: float, interval: Sequence[float], low: float) -> str:
    """An estimate and its interval, on a scale from `low` to 1 with a mark at zero."""
    zero, at, left, right = (5 + 110 * (x - low) / (1 - low) for x in (0, value, *interval))
    tone = "" if low == 0 else "better" if left > zero else "worse" if right < zero else "unclear"
    return (
        f'<svg class="bar {tone}" width="120" height="14" aria-hidden="true">'
        f'<path class="rule" d="M5 7H115M{zero:.1f} 1V13"/>'
        f'<path class="span" d="M{left:.1f} 7H{right:.1f}"/>'
        f'<circle cx="{at:.1f}" cy="7" r="4"/></svg>'
    )


class LatencyScale:
    """A logarithmic axis in milliseconds, over whole decades."""

    def __init__(self, episodes: Sequence[Row]) -> None:
        times = [t for episode in episodes for t in episode["plan_ms"].values() if t] or [1.0]
        self._low = math.floor(math.log10(min(times)))
        self._high = math.floor(math.log10(max(times))) + 1

    def axis(self) -> str:
        """Labels for the histograms below."""
        labels = (
            f'<text x="{self._x(power):.0f}" y="12">{10.0**power:g} ms</text>'
            for power in range(self._low, self._high + 1)
        )
        return f'<svg class="latency" width="{_WIDTH}" height="16">{"".join(labels)}</svg>'

    def histograms(self, episodes: Sequence[Row]) -> str:
        """How the episodes' median, 99th-percentile and worst steps are spread."""
        grid = "".join(f"M{self._x(p):.0f} 0V{_HEIGHT}" for p in range(self._low, self._high + 1))
        shapes = [f'<path class="rule" d="{grid}"/>']
        for key in ("max", "p99", "p50"):
            times = [episode["plan_ms"][key] for episode in episodes if episode["plan_ms"][key]]
            counts, edges = np.histogram(np.log10(times), _BINS, (self._low, self._high))
            heights = np.ceil((_HEIGHT - 4) * counts / max(counts.max(), 1))
            bars = "".join(
                f"M{self._x(edge):.1f} {_HEIGHT}v-{height:.0f}h{_WIDTH / _BINS:.1f}V{_HEIGHT}z"
                for edge, height in zip(edges, heights, strict=False)
                if height
            )
            shapes.append(f'<path class="{key}" d="{bars}"/>')
        return f'<svg class="latency" width="{_WIDTH}" height="{_HEIGHT}">{"".join(shapes)}</svg>'

    def _x(self, power: float) -> float:
        return _WIDTH * (power - self._low) / (self._high - self._low)
