"""The keys of a person who works beside the arm. docs/arm-scenarios.md describes each."""

from typing import Annotated

from foresight_isaac.core.settings import SettingError, Settings, Vector3, Within

Share = Annotated[float, Within(0, 1)]
_Seconds = Annotated[float, Within(0, 3600)]
_Speed = Annotated[float, Within(0.05, 3)]
_Latency = Annotated[float, Within(0, 0.5)]


def _check_ranges(settings: Settings, *keys: str) -> None:
    for key in keys:
        low, high = getattr(settings, key)
        if low > high:
            raise SettingError(key, f"expected [least, most], got [{low:g}, {high:g}]")


class WebcamsCfg(Settings):
    """How well the hand is seen."""

    fps: Annotated[float, Within(5, 120)] = 30.0
    latency_s: tuple[_Latency, _Latency] = (0.05, 0.10)
    """From taking a pair of images until the hand in them is known; drawn once per episode."""
    noise: Annotated[float, Within(0, 0.1)] = 0.005
    """Deviation of the palm on each axis, from frame to frame. The elbow's is four times this."""
    bias: Annotated[float, Within(0, 0.1)] = 0.005
    """The same, for an offset that lasts the episode."""
    dropout: Annotated[float, Within(0, 0.5)] = 0.06
    """Share of frames in which the hand is not found."""
    dropout_s: Annotated[float, Within(0.01, 10)] = 0.1
    """Mean length of a run of those."""

    def check(self) -> None:
        _check_ranges(self, "latency_s")


class HandCfg(Settings):
    """A hand that works at `rest`, and now and then reaches for a box. It ignores the arm."""

    boxes: Annotated[tuple[str, ...], Within(1, 8)]
    """Names of obstacles. The first is wanted twice as often as any other."""
    rest: Vector3
    shoulder: Vector3
    """The forearm points away from here."""
    via: Vector3 | None = None
    """Reaches curve through here."""
    first_s: tuple[_Seconds, _Seconds] = (0.0, 2.5)
    pause_s: tuple[_Seconds, _Seconds] = (6.0, 10.0)
    """Time at `rest`: before the first reach, and between the others."""
    dwell_s: tuple[_Seconds, _Seconds] = (0.8, 2.0)
    """Time at a box."""
    speed: tuple[_Speed, _Speed] = (0.7, 1.5)
    """The peak of a long stroke. No motion is faster than the second."""
    hesitates: Share = 0.25
    changes_target: Share = 0.25
    moves_box: Share = 0.3
    """Chances, for each reach."""
    tracked: bool = True
    """If false, neither the controller nor the separation rule sees the hand."""
    webcams: WebcamsCfg = WebcamsCfg()

    def check(self) -> None:
        _check_ranges(self, "first_s", "pause_s", "dwell_s", "speed")
        if len(set(self.boxes)) < len(self.boxes):
            raise SettingError("boxes", "names an obstacle twice")
