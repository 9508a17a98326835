"""The Kit extension. Kit starts the `IExt` that it finds in this module."""

from foresight_isaac.extension.entry import ForesightExtension

__all__ = ["ForesightExtension"]
