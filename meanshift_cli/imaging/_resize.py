"""The sums behind `Resampling.MEAN`."""

from meanshift_cli.jit.arrays import Array
from meanshift_cli.jit.kernel import kernel
from meanshift_cli.jit.lanes import peek, poke


@kernel
def add_to_bins(
    values: Array, valid: Array, rows: Array, columns: Array, sums: Array, bands: int
) -> None:
    """Add each valid pixel to sums[rows[i], columns[j]], whose last entry counts them."""
    height, width, _ = values.shape
    for i in range(height):
        line = rows[i] * sums.shape[1]
        for j in range(width):
            if valid.size == 0 or peek(valid, i * width + j):
                at = (line + peek(columns, j)) * (bands + 1)
                for band in range(bands):
                    value = peek(values, (i * width + j) * bands + band)
                    poke(sums, at + band, peek(sums, at + band) + value)
                poke(sums, at + bands, peek(sums, at + bands) + 1)
