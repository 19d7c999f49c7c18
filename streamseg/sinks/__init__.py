"""Where records go: files, terminals and other formats."""
