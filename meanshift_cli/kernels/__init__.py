"""Serial loops that numba compiles. They fill arrays that the caller owns."""
