"""Workspaces, members, tokens, backups and the audit log."""
