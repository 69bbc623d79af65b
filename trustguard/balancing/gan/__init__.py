"""Generative adversarial networks that learn from real frauds and make up new ones."""
