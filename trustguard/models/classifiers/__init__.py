"""Four model families behind the contract in `base`."""
