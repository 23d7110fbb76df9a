"""Inference on new rows with a fitted model: refitting, batch scoring, drift detection and metrics."""
