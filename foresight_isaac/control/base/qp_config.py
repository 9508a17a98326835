"""Settings of the crowd QP."""

from foresight_isaac.core.settings import Gap, Positive, Settings, Weight


class QpCfg(Settings):
    """The crowd QP. Gaps are between surfaces, in metres."""

    safety_gap: Gap = 0.15
    """A certified plan keeps this from every forecast person."""
    comfort_gap: Gap = 0.35
    comfort_growth: Gap = 0.15
    """Added to the comfort gap per second of look-ahead."""
    wall_gap: Gap = 0.05
    comfort_weight: Positive = 12.0
    smoothness_weight: Weight = 1.5
