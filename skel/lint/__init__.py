"""Rules that check traces, scripts and tracer configs."""
