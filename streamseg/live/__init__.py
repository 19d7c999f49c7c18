"""Live sources. Readers run in worker processes, and a clock places what they send in time."""
