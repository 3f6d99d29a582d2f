"""Compiles checked statements to Python source.

No text of a script is ever part of that source: keys, strings and numbers reach it as named
constants. The generated functions see the object as `o` and its `Subject` as `s`.
"""
