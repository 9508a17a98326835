"""The live figures."""

import math
from statistics import median

import omni.ui as ui

from foresight_isaac.core.messages import Command
from foresight_isaac.extension.session import Loaded
from foresight_isaac.extension.widgets import row

_ROWS = ("Outcome", "Time", "Clearance", "Doing", "Certificate", "Costs", "Latency")


class Readout:
    """Labels, and a plot of the planner's latency whose top is at least the tick."""

    def __init__(self) -> None:
        self._labels = {}
        for name in _ROWS:
            with row(name):
                self._labels[name] = ui.Label("-", word_wrap=True)
        self._plot = ui.Plot(ui.Type.LINE, 0.0, 1.0, 0.0, 0.0, height=60)

    def show(self, loaded: Loaded | None) -> None:
        """Bring everything up to date."""
        texts = {} if loaded is None else _describe(loaded)
        for name, label in self._labels.items():
            label.text = texts.get(name) or "-"
        times = [] if loaded is None else list(loaded.controller.milliseconds)
        if loaded is not None:
            self._plot.scale_max = max([1000 / loaded.layout.scenario.robot.rate_hz, *times])
        self._plot.set_data(*(times if len(times) > 1 else [0.0, 0.0]))


def _describe(loaded: Loaded) -> dict[str, str]:
    scene, episode = loaded.scene, loaded.scene.episode
    judge, command, times = episode.task.judge, episode.command, loaded.controller.milliseconds
    outcome = "running" if episode.time else "ready"
    if scene.is_over:
        outcome = "error" if scene.failure else episode.outcome
    texts = {
        "Outcome": f"{outcome}, contacts: {len(judge.contacts)}",
        "Time": f"{episode.time:.2f} s of {episode.scenario.timeout_s:g} s",
    }
    if math.isfinite(judge.clearance):
        texts["Clearance"] = f"{judge.clearance:.3f} m, least {judge.min_clearance:.3f} m"
    if command is None:
        return texts
    return texts | {
        "Doing": ", ".join(filter(None, [command.note, "the guard stepped in" * command.guarded])),
        "Certificate": _certificate(command),
        "Costs": ", ".join(f"{name} {value:.3g}" for name, value in command.costs.items()),
        "Latency": f"lately {median(times):.1f} ms, at worst {max(times):.1f} ms, "
        f"late ticks: {episode.deadline_misses}",
    }


def _certificate(command: Command) -> str:
    if (certificate := command.certificate) is None:
        return "none from this planner" + ("" if command.feasible else "; it found no safe plan")
    verdict = "feasible" if certificate.feasible else "INFEASIBLE"
    return f"{'optimal' if certificate.optimal else verdict}, violation {certificate.violation:.1e}"
