"""Everything that people or other programs read: tables, diffs, diagnostics and reports."""
