"""Checks between the controller and the arm. They use no plan and no forecast.

This is ordinary software on an ordinary computer, not a safety-rated device.
"""
