"""Short answers to questions, from the library's own sentences or from a case."""
