"""Risk reports: findings, citations and their check, writers and downloads."""
