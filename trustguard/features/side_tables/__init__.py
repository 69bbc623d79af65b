"""Tables beside the payments: customers, devices or merchants by key, and events as of each payment."""
