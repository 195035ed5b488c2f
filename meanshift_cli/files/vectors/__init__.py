"""Vector formats, for the outlines of regions."""
