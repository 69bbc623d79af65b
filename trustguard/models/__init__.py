"""Classifiers, recipes, training, evaluation, thresholds and the bundle format."""
