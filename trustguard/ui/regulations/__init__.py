"""The Regulations and Report pages."""
