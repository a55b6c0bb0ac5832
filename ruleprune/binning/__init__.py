"""Cutting numeric columns into bins."""
