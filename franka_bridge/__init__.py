"""Runs Foresight's controller on a Franka arm, with calibration and hand tracking."""
