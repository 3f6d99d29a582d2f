"""Facts about Kubernetes objects."""
