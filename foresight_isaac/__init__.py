"""Foresight moves robots among people. `foresight_isaac.api` has the Python interface."""

__version__ = "0.3.0"
