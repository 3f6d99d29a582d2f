"""What makes pods, a file for each kind, behaving as kube-controller-manager does."""
