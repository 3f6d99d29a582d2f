"""Replays a trace on a real API server, with skel standing in for the kubelet."""
