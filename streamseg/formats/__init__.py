"""Other tools' formats: exports, and the reading of label files."""
