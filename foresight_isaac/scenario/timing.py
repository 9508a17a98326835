"""How often a layout's physics steps, in every world."""

import math

from foresight_isaac.scenario.crowd_layout import CrowdLayout
from foresight_isaac.scenario.loading import Layout


def physics_rate(layout: Layout) -> int:
    """Steps a second. A control tick is a whole number of them."""
    least, tick_rate = 50 if isinstance(layout, CrowdLayout) else 250, layout.scenario.robot.rate_hz
    return round(tick_rate * math.ceil(least / tick_rate))
