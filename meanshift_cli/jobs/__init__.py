"""One module for each command: what it reads, computes and writes."""
