"""From a regulation's pages to numbered provisions, and hybrid search over them."""
