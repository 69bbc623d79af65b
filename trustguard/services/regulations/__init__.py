"""The regulations library and risk reports."""
