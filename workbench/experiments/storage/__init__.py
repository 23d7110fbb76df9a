"""Persistence: run directories, model files, the storage format and its migrations, and the dataset cache."""
