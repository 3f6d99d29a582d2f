"""Records a cluster into a trace, by way of a journal on disk."""
