"""Summaries of what a table holds."""
