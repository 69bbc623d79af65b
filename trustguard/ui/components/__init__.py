"""Widgets and page state that several features share."""
