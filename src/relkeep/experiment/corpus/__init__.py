"""The corpus extraction workflow: sharding, per-shard extraction, merging and the report."""
