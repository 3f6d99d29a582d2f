"""Edit, check, explore and replay Kubernetes traces."""

__version__ = "0.1.0"
