"""Ways to give a classifier more fraud to learn from, used inside the training fold only."""
