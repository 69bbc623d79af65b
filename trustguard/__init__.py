"""A fraud workbench: score transactions, see why, and get a report that cites regulation."""
