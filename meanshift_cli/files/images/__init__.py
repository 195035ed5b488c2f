"""Image formats: any file to rasters, and rasters to label maps and pictures."""
