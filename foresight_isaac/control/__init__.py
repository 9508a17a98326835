"""Planners, and the guard that checks their commands."""
