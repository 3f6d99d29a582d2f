"""The embedded replay, with the inputs and the result of every backend."""
