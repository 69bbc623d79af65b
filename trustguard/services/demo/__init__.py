"""The demo's seeded desk, and the public demo's sandboxes and quotas."""
