"""Tools for a course: calculators, and grading of submitted files."""
