"""Parquet too large for memory: history by key and scoring by part, on this machine or on Spark."""
