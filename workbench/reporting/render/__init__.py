"""Rendering of tables and charts as terminal lines, markup and images."""
