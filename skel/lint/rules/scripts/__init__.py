"""Rules for scripts."""
