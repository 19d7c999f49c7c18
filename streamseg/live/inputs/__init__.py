"""One module for each kind of live input, and the parsers that they share."""
