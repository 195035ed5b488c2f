"""Merging regions into objects: learned cues, and a tree that is built once and cut often."""
