"""The demo's seeded products and desk, and the public demo's sandboxes and quotas."""
