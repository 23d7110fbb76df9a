"""Runs, their fits, and the statistics that rank and compare their configs."""
