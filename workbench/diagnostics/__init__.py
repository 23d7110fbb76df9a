"""Diagnostics of whether the scores of a run will generalize."""
