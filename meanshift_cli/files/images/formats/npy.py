"""`.npy` arrays of (row, column) or (row, column, band). Nothing is unpickled."""

import numpy as np

from meanshift_cli.files.images.decoding import DecodedImage, ReadRequest, check_size
from meanshift_cli.imaging.box import Box
from meanshift_cli.imaging.raster import ArrayRaster, Pixels, to_kernel_type
from meanshift_cli.params.limits import MAX_PIXELS


def open_npy(request: ReadRequest) -> DecodedImage:
    """Open an array as one page, without reading its values yet."""
    return DecodedImage([NpyRaster(request.path)])


class NpyRaster(ArrayRaster):
    """A `.npy` file, mapped afresh for each window so that what was read does not stay resident."""

    def __init__(self, path: str) -> None:
        super().__init__(np.load(path, mmap_mode="r"), color=True)
        check_size(self.shape, MAX_PIXELS)
        self.path = path

    def read(self, box: Box) -> Pixels:
        mapped = np.atleast_3d(np.load(self.path, mmap_mode="r"))
        window = np.array(mapped[box.within(self.box)], order="C")
        return Pixels(to_kernel_type(window))
