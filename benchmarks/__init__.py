"""Each module measures one claim beside its baseline: `python -m benchmarks.<name>`."""
