"""The report card, and the other views that summarize a run."""
