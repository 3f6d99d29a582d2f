"""The trace file format: reading, writing, versions and storage."""
