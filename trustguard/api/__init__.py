"""The scoring API. Like the pages, it holds no logic of its own."""
