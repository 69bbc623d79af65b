"""Storage: settings, the database, datasets, the ledger, the model registry and job records."""
