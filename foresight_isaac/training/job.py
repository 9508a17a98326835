"""What `foresight train` asks of a model's trainer."""

from dataclasses import dataclass, field

from foresight_isaac.recordings.table import Recording

TRAINERS = {
    "linres": "foresight_isaac.training.linres",
    "scope-people": "foresight_isaac.training.scope_people",
    "scope-arm": "foresight_isaac.training.scope_arm",
}
"""Modules whose `train(job)` returns the network and its scores on held-out data."""


@dataclass(frozen=True, kw_only=True)
class Job:
    """`scale` multiplies the amount of data and the number of steps."""

    seed: int = 0
    scale: float = 1.0
    device: str = "cpu"
    recordings: list[Recording] = field(default_factory=list)

    def scaled(self, amount: int, least: int = 1) -> int:
        """`amount` at this job's scale."""
        return max(round(amount * self.scale), least)
