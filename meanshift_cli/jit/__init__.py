"""Compiling and caching kernels, vector lanes, and the thread pool."""
