"""The speed benchmark. docs/speed.md describes its method."""
