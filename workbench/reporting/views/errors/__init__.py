"""Views for error analysis."""
