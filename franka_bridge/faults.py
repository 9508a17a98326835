"""What stops a run until the operator clears it."""

from typing import Literal

Kind = Literal[
    "late", "frozen", "nan", "camera", "tracker", "force", "speed",
    "robot", "gripper", "controller", "signal", "log",
]  # fmt: skip


class Fault(OSError):
    """A reason to stop the arm, in one line. Outside the control loop, it ends the command."""

    def __init__(self, kind: Kind, detail: object) -> None:
        super().__init__(str(detail).strip().partition("\n")[0])
        self.kind = kind
