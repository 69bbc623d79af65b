"""The Admin and Audit pages."""
