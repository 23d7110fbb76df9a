"""Built-in datasets, which need no data files."""
