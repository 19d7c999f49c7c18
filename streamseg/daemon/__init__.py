"""`streamseg serve`: many live sources, their stored timelines, alarms and HTTP interface."""
