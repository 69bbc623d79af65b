"""The evidence from which roles and conventions are inferred."""
