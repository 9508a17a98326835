"""A stand-in for Isaac Sim 5.1 and 6.0, with real USD stages and MuJoCo behind them.

It reproduces what the two versions' source does that can trip an extension. It is not PhysX.
"""

from tests.isaac.double.kit import Kit

VERSIONS = ("5.1.0", "6.0.1")

__all__ = ["VERSIONS", "Kit"]
