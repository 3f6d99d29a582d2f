"""The command line: arguments and settings in, a library call, an exit code out."""
