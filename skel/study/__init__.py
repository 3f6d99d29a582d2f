"""Many replays: comparisons, gates and sweeps."""
