"""What runs with nobody watching: feeds, retraining, and the notifications that tell of them."""
