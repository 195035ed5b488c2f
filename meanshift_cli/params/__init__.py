"""Frozen settings for each command: every default, range check and limit. No numpy here."""
