"""Versioned `.npz` files: vocabularies, bags and centers."""
