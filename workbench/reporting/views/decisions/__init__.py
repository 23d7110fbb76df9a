"""Views of how scores are converted to labels."""
