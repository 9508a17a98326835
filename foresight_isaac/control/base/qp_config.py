"""Settings of the crowd QP. docs/crowd-planners.md describes each."""

from typing import Annotated

from foresight_isaac.core.settings import Gap, Positive, Settings, Weight, Within

Risk = Annotated[float, Within(1e-6, 0.5)]


class TubeCfg(Settings):
    """What `linres-tube` adds. A risk is a probability, for one person at one step."""

    risk: Risk = 0.42
    """A certified plan comes inside the safety gap with at most this."""
    comfort_risk: Risk = 0.03
    """What the robot would like, and gives up at the price of `comfort_weight`."""
    comfort_gap: Gap = 0.12
    comfort_weight: Positive = 10.0
    horizon_s: Annotated[float, Within(2, 8)] = 4.0
    fallback_s: Annotated[float, Within(0, 2)] = 1.0
    """For this long, a certified plan also keeps the safety gap if nobody gives way."""
    beam: Annotated[int, Within(2, 256)] = 32
    """Plans that the search for ways carries from one move to the next."""
    ways: Annotated[int, Within(1, 16)] = 3
    """The most QPs in a tick: one for each distinct way of passing or waiting."""


class QpCfg(Settings):
    """The crowd QP. Gaps are between surfaces, in metres."""

    safety_gap: Gap = 0.07
    """A certified plan keeps this from every forecast person."""
    comfort_gap: Gap = 0.35
    comfort_growth: Gap = 0.15
    """Added to the comfort gap per second of look-ahead."""
    wall_gap: Gap = 0.05
    comfort_weight: Positive = 40.0
    smoothness_weight: Weight = 1.5
    patience_s: Positive = 2.5
    """Losing this much time doubles the price of losing more, and halves that of comfort."""
    tube: TubeCfg = TubeCfg()
