"""Table formats: CSV, TSV and `.npy`."""
