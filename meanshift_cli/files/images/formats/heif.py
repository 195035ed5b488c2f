"""HEIC and other HEIF files, read as 8 bits. Only the primary image is a page."""

from pillow_heif import register_heif_opener

from meanshift_cli.files.images.decoding import DecodedImage, ReadRequest
from meanshift_cli.files.images.formats.pillow import decode_frames, identify

register_heif_opener()


def open_heif(request: ReadRequest) -> DecodedImage | None:
    """Open a HEIF file through its plugin for Pillow."""
    image = identify(request.path, "HEIF")
    if image is None:
        return None
    with image:
        return decode_frames(image, request)
