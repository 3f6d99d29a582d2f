"""Traces in, a trace out."""
