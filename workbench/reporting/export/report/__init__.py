"""The report: a run as a Markdown and an HTML document."""
