"""Visual words: descriptors, vocabularies, bags, levels and search."""
