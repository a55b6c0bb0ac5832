"""Searching for the few rules that fit a loss best."""
