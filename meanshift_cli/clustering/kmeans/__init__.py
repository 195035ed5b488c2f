"""Information k-means: one Lloyd loop for histograms and for Gaussians."""
