"""Talks to a real API server: control plane, replay driver, recorder."""

from importlib.util import find_spec

from skel.diagnostics import missing_extra


def require_extra(purpose: str) -> None:
    """Call this before importing the modules that make requests."""
    if not all(map(find_spec, ("kubernetes", "urllib3", "cryptography"))):
        raise missing_extra(purpose, "cluster")
