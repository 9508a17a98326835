"""Planners for a mobile base among people."""
