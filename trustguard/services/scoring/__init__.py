"""Scoring one transaction, a file or an API call."""
