"""Views of evaluation metrics."""
