"""SKEL: from text to syntax tree to compiled script."""
