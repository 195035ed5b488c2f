"""Clustering rows and pixels: information k-means, and mean shift on points."""
