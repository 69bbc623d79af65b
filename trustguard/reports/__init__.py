"""Risk reports: findings, citations and their check, writers and downloads."""

DEFAULT_LLM = "gpt-6-luna"
