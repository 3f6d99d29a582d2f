"""The rules, a file each. A file is found by itself, and its name is the rule's."""
