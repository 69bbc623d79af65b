"""The analyst's desk: rules, alerts, cases, decisions and monitoring."""
