"""From samples to one smoothed vector per 100 ms hop."""
