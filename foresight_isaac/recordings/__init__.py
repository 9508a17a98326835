"""Readers for recorded trajectories."""
