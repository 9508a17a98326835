"""Scenario files, and the seeded layouts drawn from them."""
