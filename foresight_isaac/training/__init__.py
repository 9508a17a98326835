"""Data generation and fitting for the shipped models."""
