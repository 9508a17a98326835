"""Simulated people, worlds, the judge and the episode stepper."""
