"""Paths in, files out: one module per command, and the batch runner."""
