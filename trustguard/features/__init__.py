"""Row features, account history and the leak screen."""
