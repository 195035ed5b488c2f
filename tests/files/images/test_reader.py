import json
import struct
import zlib
from pathlib import Path

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps, PngImagePlugin
from support import halves, meanshift, photo, save

from meanshift_cli.files.images import reader
from meanshift_cli.files.images.reader import open_pages, open_picture
from meanshift_cli.imaging.box import Box

pytestmark = pytest.mark.usefixtures("here")
RGB = photo(size=(50, 36))
GRAY = RGB[..., 1].copy()


def pages(path):
    with open_pages(path) as opened:
        return [page.read(page.box) for page in opened]


def values(path):
    (page,) = pages(path)
    return page.values.squeeze()


def tiff(array, name="a.tif", **options):
    tifffile.imwrite(name, array, **options)
    return name


def raw(name, data):
    Path(name).write_bytes(data)
    return name


@pytest.mark.parametrize("image_format", reader.FORMATS, ids=lambda row: row.opener)
def test_every_format_names_a_function_that_exists(image_format):
    assert callable(reader._import_opener(image_format))


@pytest.mark.parametrize(
    "suffix", ["jpg", "png", "tif", "webp", "gif", "bmp", "ppm", "avif", "jp2"]
)
def test_a_misnamed_file_is_read_by_its_content(suffix):
    path = Path(save(f"a.{suffix}", RGB))
    assert path.suffix in reader.IMAGE_SUFFIXES
    assert_array_equal(values(raw("b.npy", path.read_bytes())), values(path))


def test_only_8_bit_pages_of_formats_for_viewing_are_lossy():
    deep = imagecodecs.avif_encode(RGB.astype(np.uint16) * 4, bitspersample=10)
    for path, lossy in [
        (save("a.jpg", RGB), True),
        (save("b.avif", RGB), True),
        (raw("c.avif", deep), False),
        (save("d.png", RGB), False),
    ]:
        with open_pages(path) as (page,):
            assert page.lossy == lossy


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "avif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_photo_is_read_as_displayed(suffix, orientation):
    exif, stored = Image.Exif(), Image.fromarray(RGB)
    exif[0x0112] = stored.getexif()[0x0112] = orientation
    path = save(f"a.{suffix}", RGB, exif=exif, **({} if suffix == "tif" else {"quality": 100}))
    expected = np.asarray(ImageOps.exif_transpose(stored))
    assert np.abs(values(path).astype(int) - expected).mean() < 6
    with open_picture(path, 100) as picture:
        assert picture.shape == expected.shape[:2]


def test_a_rotated_16_bit_png_is_read_as_displayed():
    exif = Image.Exif()
    exif[0x0112] = 6
    deep = GRAY.astype(np.uint16) * 3
    assert_array_equal(values(save("a.png", deep, exif=exif)), np.rot90(deep, -1))


def test_heic_is_read():
    pillow_heif.from_pillow(Image.fromarray(RGB)).save("a.heic", quality=95)
    assert np.abs(values("a.heic").astype(int) - RGB).mean() < 6


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_an_embedded_profile_is_applied(suffix):
    primaries = [0.64, 0.33, 1, 0.3, 0.6, 1, 0.15, 0.06, 1]
    linear = imagecodecs.cms_profile(
        "rgb", whitepoint=[0.3127, 0.329, 1], primaries=primaries, gamma=1
    )
    path = save(f"a.{suffix}", np.full((4, 4, 3), 55, np.uint8), icc_profile=linear)
    assert_allclose(values(path), 128, atol=2)


def test_deep_files_keep_every_bit():
    deep = halves([10] * 3, [200] * 3, np.uint16)
    text = " ".join(map(str, deep.ravel())).encode()
    for path in (
        raw("a.png", imagecodecs.png_encode(deep)),
        raw("b.ppm", b"P6\n# note\n30 20\n65535\n" + deep.astype(">u2").tobytes()),
        raw("c.ppm", b"P3 30 20 4095\n" + text),
        raw("d.jp2", imagecodecs.jpeg2k_encode(deep, reversible=True)),
        tiff(deep, "e.tif", byteorder=">"),
    ):
        assert_array_equal(values(path), deep)
        assert meanshift("segment", path, "--json").objects[0]["regions"] == 2
    twelve = raw("f.jpg", imagecodecs.jpeg8_encode(deep * 16, level=100, bitspersample=12))
    assert_allclose(values(twelve)[:, [0, -1]], deep[:, [0, -1]] * 16, atol=4)


def test_other_color_models_give_the_colors_of_the_rgb_copy():
    image = Image.fromarray(RGB)
    for suffix in ("png", "gif", "bmp", "tif"):
        image.quantize(16).save(f"palette.{suffix}")
        assert_array_equal(values(f"palette.{suffix}"), image.quantize(16).convert("RGB"))
    for suffix in ("png", "pbm", "bmp", "tif"):
        assert_array_equal(values(save(f"bits.{suffix}", GRAY > 99)), (GRAY > 99) * 255)
    for name, mode in (("a.tif", "CMYK"), ("b.jpg", "CMYK"), ("c.tif", "YCbCr")):
        image.convert(mode).save(name, **({"quality": 100} if "jpg" in name else {}))
        assert np.abs(values(name).astype(int) - RGB).mean() < 2
    assert_array_equal(values(tiff(255 - GRAY, photometric="miniswhite")), GRAY)
    assert_array_equal(values(tiff(GRAY <= 99, photometric="miniswhite")), (GRAY > 99) * 255)


@pytest.mark.parametrize("suffix", ["png", "tif", "webp"])
@pytest.mark.parametrize("colors", [GRAY, RGB], ids=["gray", "rgb"])
def test_transparent_pixels_are_no_data(suffix, colors):
    alpha = np.where(GRAY > 99, 255, 0).astype(np.uint8)
    (page,) = pages(save(f"a.{suffix}", np.dstack([colors, alpha]), lossless=True))
    assert_array_equal(page.valid, alpha > 0)
    assert (page.values == np.atleast_3d(colors))[page.valid].all()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"rowsperstrip": 5},
        {"compression": "lzw", "predictor": True},
        {"compression": "zstd", "tile": (16, 32)},
        {"compression": "packbits", "rowsperstrip": 7, "planarconfig": "separate"},
        {"tile": (16, 16), "planarconfig": "separate", "bigtiff": True},
    ],
)
@pytest.mark.parametrize("size", [(50, 36), (1500, 1000)])
def test_any_window_of_any_tiff_layout(options, size):
    image = photo(size=size)
    stored = np.moveaxis(image, 2, 0) if "planarconfig" in options else image
    with open_pages(tiff(stored, photometric="rgb", **options)) as (page,):
        assert page.color
        for box in (page.box, Box(3, 17, 33, 49), Box(35, 49, 36, 50)):
            assert_array_equal(page.read(box).values, image[box.within(page.box)])


def test_a_jpeg_tiff_is_rgb():
    assert np.abs(values(tiff(RGB, compression="jpeg", tile=(16, 16))).astype(int) - RGB).mean() < 8


def test_an_untagged_fourth_band_is_a_band():
    four = np.dstack([RGB, GRAY * 0])
    (page,) = pages(tiff(four, photometric="rgb", extrasamples=[0]))
    assert_array_equal(page.values, four)
    assert page.valid is None


def test_a_nodata_tag_marks_pixels_where_every_band_has_it():
    image = halves([0, 0, 0], [0, 9, 9])
    (page,) = pages(tiff(image, extratags=[(42113, "s", 0, "0", False)]))
    assert_array_equal(page.valid, halves(False, True))


@pytest.mark.parametrize("count", [3, 4])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metadata": None},
        {"ome": True, "metadata": {"axes": "ZYX"}},
        {"imagej": True, "metadata": {"axes": "TYX"}},
        {"truncate": True},
    ],
)
def test_a_gray_stack_is_pages_whatever_its_shape(count, options):
    stack = np.stack([GRAY // (n + 1) for n in range(count)])
    found = pages(tiff(stack, photometric="minisblack", **options))
    assert_array_equal([page.values[..., 0] for page in found], stack)


@pytest.mark.parametrize(("axes", "flavor"), [("ZCYX", "imagej"), ("CZYX", "ome"), ("ZCYX", "ome")])
def test_channels_are_bands(axes, flavor):
    stack = np.random.default_rng(0).integers(999, size=(2, 3, 8, 9), dtype=np.uint16)
    found = pages(tiff(stack, photometric="minisblack", metadata={"axes": axes}, **{flavor: True}))
    assert_array_equal([page.values for page in found], np.moveaxis(stack, axes.index("C"), -1))


@pytest.mark.parametrize("metadata", [{}, None])
def test_appended_pages_count_but_thumbnails_do_not(metadata):
    tiff(GRAY, metadata=metadata)
    tiff(GRAY[::2, ::2], append=True, subfiletype=1, metadata=metadata)
    tiff(RGB[:9], append=True, metadata=metadata)
    tiff(GRAY, append=True, metadata=metadata)
    assert [page.values.shape for page in pages("a.tif")] == [(36, 50, 1), (9, 50, 3), (36, 50, 1)]


def test_animation_frames_are_pages():
    frames = [Image.fromarray(halves(n, 255)) for n in (0, 60, 120)]
    frames[0].save("a.gif", save_all=True, append_images=frames[1:])
    assert [page.values[0, 0, 0] for page in pages("a.gif")] == [0, 60, 120]


def test_npy_has_bands_last_and_is_never_unpickled():
    np.save("a.npy", np.asfortranarray(np.dstack([RGB, RGB])))
    assert_array_equal(values("a.npy"), np.dstack([RGB, RGB]))
    np.save("b.npy", np.array([[{}]]), allow_pickle=True)
    assert meanshift("segment", "b.npy").status == 1


def gdal(name, array, mask=None, **options):
    rasterio = pytest.importorskip("rasterio")
    bands = np.moveaxis(np.atleast_3d(array), 2, 0)
    shape = dict(zip(("count", "height", "width"), bands.shape, strict=True))
    place = rasterio.Affine(10, 0, 5000, 0, -10, 9000)
    with rasterio.open(name, "w", dtype=array.dtype, transform=place, **shape, **options) as file:
        file.write(bands)
        if mask is not None:
            with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False):
                file.write_mask(mask)
    return name


@pytest.mark.parametrize("suffix", ["png", "webp"])
def test_broken_exif_is_ignored(suffix):
    assert_array_equal(values(save(f"a.{suffix}", RGB, exif=b"Exif\0\0junk", lossless=True)), RGB)


def test_a_png_may_hold_megabytes_of_text():
    notes = PngImagePlugin.PngInfo()
    notes.add_text("history", "x" * 2**21, zip=True)
    assert_array_equal(values(save("a.png", RGB, pnginfo=notes)), RGB)


def test_a_deep_animation_keeps_every_bit():
    frames = np.stack([RGB, RGB // 2]).astype(np.uint16)
    found = pages(raw("a.png", imagecodecs.apng_encode(frames)))
    assert_array_equal([page.values for page in found], frames)


@pytest.mark.parametrize(("scale", "dtype"), [(b"-1.0", "<f4"), (b"1.0", ">f4")])
def test_a_color_pfm_is_stored_bottom_up_in_the_byte_order_of_its_scale(scale, dtype):
    light = (RGB / 255).astype(dtype)
    header = b"PF\n50 36\n" + scale + b"\n"
    assert_array_equal(values(raw("a.pfm", header + light[::-1].tobytes())), light)


def test_premultiplied_alpha_is_divided_out():
    stored = np.full((4, 4, 4), [10, 20, 51, 51], np.uint8)
    path = tiff(stored, photometric="rgb", extrasamples=["assocalpha"])
    assert values(path)[0, 0].tolist() == [50, 100, 255]


def test_black_ink_darkens_every_band():
    inks = np.full((4, 4, 4), [0, 155, 255, 51], np.uint8)
    assert values(tiff(inks, photometric="separated"))[0, 0].tolist() == [204, 80, 0]


def test_a_tie_point_may_be_any_pixel():
    scale = (33550, "d", 3, (2, 3, 0))
    tie_point = (33922, "d", 6, (10, 20, 0, 500, 900, 0))
    with open_pages(tiff(GRAY, extratags=[scale, tie_point])) as (page,):
        assert page.position.affine == (2, 0, 480, 0, -3, 960)


def test_jpeg_2000_components_are_bands_unless_defined_as_alpha():
    for count in (4, 6):
        bands = np.dstack([RGB, RGB])[..., :count]
        path = gdal("a.jp2", bands.astype(np.uint16), reversible=True, quality=100)
        assert_array_equal(values(path), bands)
    (page,) = pages(save("b.jp2", np.dstack([RGB, GRAY * (GRAY > 99)])))
    assert_array_equal(page.valid, GRAY > 99)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("model", ["ycbcr", "cielab", "icclab"])
def test_luminance_models_give_the_colors_of_the_rgb_copy(model, dtype):
    Image.fromarray(RGB).convert("YCbCr" if model == "ycbcr" else "LAB").save("eight.tif")
    stored = tifffile.imread("eight.tif") ^ np.uint8([0, 128, 128]) * (model == "icclab")
    gain = 256 if dtype == np.uint16 else 1
    planes = np.moveaxis(stored.astype(dtype) * gain, 2, 0)
    path = tiff(planes, photometric=model, planarconfig="separate", subsampling=(1, 1))
    assert np.abs(values(path) / gain - RGB).mean() < 2


def test_a_planar_jpeg_tiff_is_rgb():
    path = gdal("a.tif", RGB, compress="jpeg", interleave="band", jpeg_quality=100)
    assert np.abs(values(path).astype(int) - RGB).mean() < 2


@pytest.mark.parametrize(
    ("text", "value"), [("-3.40282e+38", np.finfo("f4").min), ("-1.#QNAN", np.nan), ("", np.nan)]
)
def test_a_nodata_tag_may_be_rounded_or_no_number(text, value):
    path = tiff(halves(value, 5, np.float32), extratags=[(42113, "s", 0, text, False)])
    with open_picture(path, 100) as (raster, _):
        assert_array_equal(raster.read(raster.box).valid, halves(False, True))


@pytest.mark.parametrize(
    ("value", "options"),
    [(float(np.finfo("f4").min), {"sparse_ok": True}), (np.nan, {"compress": "lerc"})],
)
def test_gaps_that_a_tiff_does_not_store_are_no_data(value, options):
    image = halves(value, 5, np.float32, (16, 40))
    path = gdal("a.tif", image, nodata=value, tiled=True, blockxsize=16, blockysize=16, **options)
    assert_array_equal(values(path), image)


def test_a_mask_file_beside_the_image_is_applied():
    (page,) = pages(gdal("a.tif", RGB, mask=GRAY > 99))
    assert Path("a.tif.msk").exists()
    assert_array_equal(page.valid, GRAY > 99)


def test_a_world_file_places_a_word_map():
    raw("a.pgw", b"10\n0\n0\n-10\n5005\n8995\n")
    assert meanshift("patches", save("a.png", RGB), "--words", 2).status == 0
    with open_pages("meanshift-out/a.words.tif") as (words,):
        assert words.position.affine == (10, 0, 5000, 0, -10, 9000)


def test_a_mask_file_applies_to_a_jpeg_that_could_be_read_smaller():
    save("a.jpg.msk", (GRAY > 99).astype(np.uint8), format="TIFF")
    with open_picture(save("a.jpg", RGB), pixels=16) as (raster, _):
        assert_array_equal(raster.read(raster.box).valid, GRAY > 99)


@pytest.mark.parametrize(("name", "world"), [("a.tif", "a.tfw"), ("a.JPG", "a.JGW")])
def test_a_world_file_places_the_labels(name, world):
    rasterio = pytest.importorskip("rasterio")
    raw(world, b"10\n1\n2\n-10\n5000\n9000\n")
    assert meanshift("segment", save(name, RGB)).status == 0
    with rasterio.open(name) as image, rasterio.open("meanshift-out/a.labels.tif") as labels:
        assert labels.transform == image.transform != rasterio.Affine.identity()


@pytest.mark.parametrize("crs", ['LOCAL_CS["site",UNIT["metre",1]]', "IAU_2015:49910"])
def test_polygons_with_no_place_on_earth_keep_their_map_units(crs):
    assert meanshift("segment", gdal("a.tif", GRAY * 0, crs=crs), "--write", "polygons").status == 0
    (region,) = json.loads(Path("meanshift-out/a.regions.geojson").read_text())["features"]
    assert [5000, 9000] in region["geometry"]["coordinates"][0]


@pytest.mark.parametrize(
    "options", [{"volumetric": True, "tile": (2, 16, 16), "metadata": None}, {"truncate": True}]
)
def test_planes_that_share_a_page_are_pages_like_any_other(options):
    stack = np.stack([GRAY // (n + 1) for n in range(5)])
    found = pages(tiff(255 - stack, photometric="miniswhite", **options))
    assert_array_equal([page.values[..., 0] for page in found], stack)


@pytest.mark.parametrize("metadata", [None, {"Name": "macro image"}])
def test_untagged_levels_and_named_previews_are_not_pages(metadata):
    with tifffile.TiffWriter("a.tif", ome=bool(metadata)) as file:
        file.write(RGB, tile=(16, 16), metadata=metadata and {})
        for step in (2, 4):
            file.write(RGB[::step, ::step], tile=(16, 16), metadata=metadata)
    assert_array_equal(values("a.tif"), RGB)


def test_ome_planes_that_are_not_there_are_not_black_pages():
    tiff(np.stack([GRAY] * 2), ome=True, metadata={"axes": "ZYX"})
    tifffile.tiffcomment("a.tif", tifffile.tiffcomment("a.tif").replace('SizeZ="2"', 'SizeZ="5"'))
    assert len(pages("a.tif")) == 2


def refusal(path):
    ran = meanshift("segment", path)
    assert ran.status == 1
    assert ran.err.count("\n") == 1
    assert ran.err.startswith(f"meanshift: {path}: ")
    assert not list(Path().glob("meanshift-out/[!.]*"))
    return ran.err


@pytest.mark.parametrize(
    "suffix", ["jpg", "png", "tif", "webp", "gif", "bmp", "ppm", "avif", "jp2"]
)
@pytest.mark.parametrize("share", [0.02, 0.6, 0.95])
def test_a_truncated_file_is_refused(suffix, share):
    data = Path(save(f"a.{suffix}", photo())).read_bytes()
    assert refusal(raw(f"a.{suffix}", data[: int(len(data) * share)]))


@pytest.mark.parametrize(
    "options", [{}, {"metadata": None}, {"compression": "zlib"}, {"imagej": True}]
)
def test_a_truncated_stack_is_refused(options):
    data = Path(tiff(np.stack([GRAY] * 6), **options)).read_bytes()
    assert refusal(raw("a.tif", data[: len(data) // 2]))


def test_an_empty_missing_or_foreign_file_names_the_cause():
    assert "empty" in refusal(raw("a.png", b""))
    assert "not an image" in refusal(raw("a.png", b"plain text"))
    assert "no such file" in refusal("b.png")


def test_a_header_that_claims_billions_of_pixels_names_the_limit():
    data = bytearray(Path(save("a.png", GRAY)).read_bytes())
    data[16:24] = struct.pack(">II", 60_000, 60_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    assert "limit of 500 megapixels" in refusal(raw("a.png", data))
    for side in (50_000, 900_000):
        with tifffile.TiffFile(tiff(GRAY, metadata=None), mode="r+") as file:
            for name in ("ImageWidth", "ImageLength"):
                file.pages.first.tags[name].overwrite(side)
        assert "limit of" in refusal("a.tif")
