"""Finding inputs, naming outputs, and reading and writing every file format."""
