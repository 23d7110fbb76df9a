"""Experiment configuration: keys, sweeps, TOML files, and their expansion into configs."""
