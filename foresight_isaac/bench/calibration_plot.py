"""The picture of how often a forecaster's regions hold the truth."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from foresight_isaac.core.files import atomic

_MOST_NAMED = 8


def plot_calibration(path: Path, name: str, scores: dict[str, Any]) -> None:
    """Draw what `evaluate` returned, in the format that the path's suffix names."""
    figure = Figure(figsize=(5, 5), dpi=150, layout="constrained")
    axes, scenes = figure.subplots(), scores["scenes"]
    axes.plot([0, 1], [0, 1], "--", color="0.6", linewidth=1, label="calibrated")

    def draw(curve: dict[str, float], **style: Any) -> None:
        axes.plot([float(level) for level in curve], list(curve.values()), **style)

    for scene, figures in scenes.items() if len(scenes) > 1 else ():
        style = {"label": _text(scene)} if len(scenes) <= _MOST_NAMED else {"color": "0.8"}
        draw(figures["coverage"], linewidth=1, **style)
    draw(scores["coverage"], color="black", marker=".", label="mean over scenes")
    axes.set(
        title=f"{_text(name)}, {scores['windows']:,} windows",
        xlabel="Mass of the highest-density region",
        ylabel="Share of true steps inside it",
        xlim=(0, 1),
        ylim=(0, 1),
        aspect=1,
    )
    axes.text(0.04, 0.96, "too wide", color="0.5", va="top")
    axes.text(0.96, 0.5, "too narrow", color="0.5", ha="right")
    axes.legend(loc="lower right", frameon=False)
    with atomic(path) as partial:
        figure.savefig(partial)


def _text(name: str) -> str:
    """Matplotlib would read dollar signs as mathematics."""
    return name.replace("$", r"\$")
