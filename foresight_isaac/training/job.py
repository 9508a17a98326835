"""What `foresight train` asks of a model's trainer.

A trainer is the module of the model's name. Its `train(job)` returns the network, and its scores on
held-out data.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from foresight_isaac.recordings.table import Recording


@dataclass(frozen=True, kw_only=True)
class Job:
    """The options of one run.

    Attributes:
        scale: Multiplies the amount of data and the number of steps.
        paths: What `--data` named, to be read with `fps` and `unit`.
        recordings: The people in those files.
        simulated: Whether generated data join the recordings.
        settings: Replace fields of a SCOPE model's `ScopeCfg` and `Recipe`.
        backbone: A SCOPE weights file. If given, only a new precision head is trained on it.
    """

    seed: int = 0
    scale: float = 1.0
    device: str = "cpu"
    paths: list[Path] = field(default_factory=list)
    fps: float | None = None
    unit: str | None = None
    recordings: list[Recording] = field(default_factory=list)
    simulated: bool = True
    settings: dict[str, Any] = field(default_factory=dict)
    backbone: Path | None = None

    def scaled(self, amount: int, least: int = 1) -> int:
        """`amount` at this job's scale."""
        return max(round(amount * self.scale), least)
