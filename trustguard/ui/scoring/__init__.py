"""The Score and Batch pages."""
