"""What a timeline is made of, and how it is read."""
