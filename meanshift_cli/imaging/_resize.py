"""The sums behind `Resampling.MEAN`."""

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.jit.lanes import add_at, peek


@kernel
def add_to_bins(
    values: Array, valid: Array, row_bins: Array, column_bins: Array, sums: Array, bands: int
) -> None:
    """Add each valid pixel (i, j) to sums[row_bins[i], column_bins[j]], and count it there.

    Parameters
    ----------
    values : (row, column, band) array
    valid : (row, column) bool array
        Empty if all pixels are valid.
    row_bins : (row,) integer array
    column_bins : (column,) integer array
    sums : (row bin, column bin, bands + 1) float array
        The sum of each band, and then the number of pixels. Added to in place.
    bands : int
        The number of bands, which the caller may compile in.
    """
    height, width, _ = values.shape
    for row in range(height):
        first_bin = row_bins[row] * sums.shape[1]
        for column in range(width):
            pixel = row * width + column
            if valid.size == 0 or peek(valid, pixel):
                first_sum = (first_bin + peek(column_bins, column)) * (bands + 1)
                for band in range(bands):
                    value = peek(values, pixel * bands + band)
                    add_at(sums, first_sum + band, value)
                count_at = first_sum + bands
                add_at(sums, count_at, 1)
