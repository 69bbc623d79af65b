"""Recognising a sample of traffic, and weighting it back to the real fraud rate."""
