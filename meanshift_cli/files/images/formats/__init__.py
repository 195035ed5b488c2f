"""The code that opens each image format. `reader.py` lists the formats, and says how to add one."""
