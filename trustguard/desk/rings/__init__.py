"""Who pays whom in a product's history, and the rings among them."""
