"""Classification metrics, confidence intervals and statistical tests."""
