"""Export of results to files, without overwriting users' own content."""
