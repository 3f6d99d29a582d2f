"""Talks to a real API server: control plane, replay driver and recorder."""
