"""Layouts authored as USD stages."""
