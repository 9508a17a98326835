"""What the robots are, and what they can do. Metres, seconds and radians."""

from typing import Annotated, Literal

from foresight_isaac.core.settings import Positive, SettingError, Settings, Vector3, Within

Rate = Annotated[float, Within(1, 250)]
Delay = Annotated[float, Within(0, 1)]


class BaseCfg(Settings):
    """A disc-shaped mobile base."""

    radius: Annotated[float, Within(0.05, 5)] = 0.30
    drive: Literal["holonomic", "differential"] = "holonomic"
    """A differential base moves only along its heading, and turns about the disc's centre."""
    max_speed: Annotated[float, Within(0.05, 5)] = 1.3
    per_axis_speed: bool = False
    """Apply `max_speed` to x and y separately."""
    max_accel: Annotated[float, Within(0.1, 100)] = 2.0
    max_reverse_speed: Annotated[float, Within(0, 5)] = 0.5
    """Of a differential base, as are the next two. `max_speed` caps it."""
    max_turn_rate: Annotated[float, Within(0.1, 10)] = 2.0
    max_turn_accel: Annotated[float, Within(0.1, 100)] = 4.0
    goal_tolerance: Annotated[float, Within(0.01, 10)] = 0.5
    rate_hz: Rate = 10.0
    delay_s: Delay = 0.0
    """Time from an observation until its command takes effect."""

    def check(self) -> None:
        super().check()
        if self.per_axis_speed and self.drive == "differential":
            raise SettingError("per_axis_speed", "a differential base has one speed; set it false")


class MountCfg(Settings):
    """A box fixed to the hand, in the `panda_hand` frame."""

    name: str
    size: tuple[Positive, Positive, Positive]
    position: Vector3


class ArmCfg(Settings):
    """A Franka arm with its hand. Its base is the origin of the scene."""

    model: Literal["panda", "fr3"] = "panda"
    max_link_speed: Annotated[float, Within(0.02, 1.7)] = 0.25
    max_joint_speed: Annotated[float, Within(0.05, 2.175)] = 1.0
    max_joint_accel: Annotated[float, Within(0.5, 7.5)] = 5.0
    rate_hz: Annotated[float, Within(20, 250)] = 50.0
    delay_s: Annotated[float, Within(0, 0.2)] = 0.0
    mounts: Annotated[tuple[MountCfg, ...], Within(0, 8)] = (
        MountCfg(name="realsense", size=(0.025, 0.090, 0.025), position=(0.060, 0.0, 0.045)),
        MountCfg(name="bracket", size=(0.045, 0.040, 0.030), position=(0.050, 0.0, 0.018)),
    )
