"""What all subjects do with images: rasters, value ranges, color, resizing and pictures."""
