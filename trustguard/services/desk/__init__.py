"""Alerts, cases, the queue, rules and monitoring."""
