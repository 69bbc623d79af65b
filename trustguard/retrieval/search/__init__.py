"""Finding the passages that answer a question, by keywords and by meaning."""
