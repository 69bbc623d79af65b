"""Long work, done in worker processes."""
