"""Experiments: their configuration, execution, results and storage, and inference with their models."""
