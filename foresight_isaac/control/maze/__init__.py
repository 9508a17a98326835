"""Planners for a point robot in a maze, where SCOPE's tube sets MPPI's exploration."""
