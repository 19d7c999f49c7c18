"""Live sources. Readers fill rings in worker processes, and a clock places what they send in time."""
