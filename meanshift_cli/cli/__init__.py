"""The command line: flags in, progress and summaries out."""
