"""When alarms trip and clear, and how people are told."""
