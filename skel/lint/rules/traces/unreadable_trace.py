"""The file is not a whole, readable trace.

It may be cut off, damaged, of a later format version, or another kind of file. The message gives
the cause and, where it can, the event and the byte.
"""

from skel.lint.rule import Rule


class Check(Rule):
    code = "E0100"
    always = True
