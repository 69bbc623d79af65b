"""The Queue, Case, Rules and Monitoring pages."""
