"""More stems than a corpus has: audio from Debian packages, and synthetic songs and rap."""
