"""What is made from stored timelines: totals, lists, tables and pictures."""
