"""Rules for traces."""
