"""The hierarchy by objects, in which learned cues decide which regions join first."""
