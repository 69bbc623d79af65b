"""A simulated Pakistani bank: its transactions, its customers and their events."""
