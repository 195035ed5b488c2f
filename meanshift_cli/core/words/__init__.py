"""Visual words: patches, vocabularies, bags, levels and search."""
