"""Distances, routes, and the Panda's kinematics and collision model."""
