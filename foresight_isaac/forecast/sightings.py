"""Telling a new image of a hand from a repeat of the last."""

from typing import NamedTuple

from foresight_isaac.core.messages import Hand

_NEW_IMAGE_S = 0.005


class Sighting(NamedTuple):
    """A `hand`, and the `time` at which its images were taken."""

    time: float
    hand: Hand

    def follows(self, last: "Sighting") -> bool:
        """A hand that is lost is reported where it last was, with a growing radius: no news."""
        is_lost = self.hand.radius > last.hand.radius and (self.hand.palm == last.hand.palm).all()
        return self.time >= last.time + _NEW_IMAGE_S and not is_lost
