"""From bytes to a table, and from cells to numbers and dates."""
