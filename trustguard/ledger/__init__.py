"""Each product's stored transactions, their labels, and the uploads that brought them."""
