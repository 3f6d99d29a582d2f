"""Rules for tracer configs."""
