import io
import os
import struct
import zlib

import cv2
import imagecodecs
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms, ImageOps, PngImagePlugin

from uie_ros import Enhancer, InputError
from uie_ros.media.footage import kind_of, shots
from uie_ros.media.pictures import exif, find_pictures, read_picture
from uie_ros.media.pictures.formats import encode, load
from uie_ros.media.pictures.picture import Picture
from uie_ros.offline.job import Job
from uie_ros.offline.run import enhance

SUFFIXES = [".jpg", ".png", ".tif", ".webp"]
XMP = '<x:xmpmeta xmlns:x="adobe:ns:meta/">Tauchgang Ø 12 m</x:xmpmeta>'.encode()
ICC = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
NOTE = b"a maker's note that points into itself"


@pytest.fixture(scope="module")
def bgr(murky):
    return cv2.resize(murky, (96, 54), interpolation=cv2.INTER_AREA)


@pytest.fixture
def photo(bgr):
    return Image.fromarray(bgr[..., ::-1])


def enhanced(source, suffix=None, **job):
    return enhance(source, source.with_name(f"out{suffix or source.suffix}"), Job(overwrite=True, **job)).output


def camera_tags(orientation=1):
    tags = Image.Exif()
    tags.update({ExifTags.Base.Make: "Nautilus", ExifTags.Base.Orientation: orientation})
    tags[exif.EXIF] = {ExifTags.Base.FocalLength: 8.8, ExifTags.Base.MakerNote: NOTE}
    tags[exif.GPS] = {ExifTags.GPS.GPSLatitudeRef: "S", ExifTags.GPS.GPSLatitude: (16.0, 55.0, 1.25)}
    return tags


def save_with_metadata(image, path, orientation=1):
    text, tags = PngImagePlugin.PngInfo(), camera_tags(orientation)
    text.add_itxt("XML:com.adobe.xmp", XMP.decode())
    if path.suffix == ".tif":
        tags[700] = XMP
    image.save(path, exif=tags.tobytes(), icc_profile=ICC, xmp=XMP, pnginfo=text, lossless=True, dpi=(300, 300))
    return path


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".bmp"])
def test_a_photo_gets_the_enhancer_s_result(tmp_path, photo, suffix):
    photo.save(source := tmp_path / f"in{suffix}", lossless=True)
    result = cv2.imread(str(enhanced(source, strength=0.7))).astype(int)
    error = np.abs(result - Enhancer(strength=0.7).enhance(cv2.imread(str(source)))).mean()
    assert error < 4 if suffix == ".jpg" else error == 0


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("kind", [np.uint8, np.uint16])
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_grey_alpha_and_depth_are_kept(tmp_path, bgr, suffix, kind, channels):
    noise = np.random.default_rng(0).integers(0, np.iinfo(kind).max + 1, (*bgr.shape[:2], 4), kind)
    colours = bgr[..., ::-1] if kind is np.uint8 else bgr[..., ::-1].astype(kind) * 256 + noise[..., :3] // 256
    pixels = np.dstack([colours[..., 1] if channels < 3 else colours, noise[..., 3]])[..., :channels].squeeze().copy()
    source = tmp_path / f"in{suffix}"
    source.write_bytes(imagecodecs.png_encode(pixels) if suffix == ".png" else tiff_of(pixels))
    np.testing.assert_array_equal(imagecodecs.imread(enhanced(source, strength=0)), pixels)
    result = imagecodecs.imread(enhanced(source))
    assert (result.shape, result.dtype) == (pixels.shape, kind) and (result != pixels).any()
    if channels % 2 == 0:
        np.testing.assert_array_equal(result[..., -1], pixels[..., -1])
    if kind is np.uint16:
        assert len(np.unique(np.atleast_3d(result)[..., 0])) > 1000
        assert (
            np.abs(read_picture(tmp_path / f"out{suffix}") - Enhancer().enhance(read_picture(source)) * 1.0).mean() < 2
        )


def tiff_of(pixels):
    """Uncompressed and big-endian, with the directory first."""
    height, width, samples = np.atleast_3d(pixels).shape
    tags = {256: width, 257: height, 258: 8 * pixels.itemsize, 262: 1 + (samples > 2), 273: 200, 277: samples}
    tags |= {279: pixels.nbytes} | ({} if samples % 2 else {338: 2})
    table = b"".join(struct.pack(">HHIH2x", tag, 3, 1, value) for tag, value in tags.items())
    header = (b"MM\0*" + struct.pack(">IH", 8, len(tags)) + table).ljust(200, b"\0")
    return header + pixels.astype(pixels.dtype.newbyteorder(">")).tobytes()


@given(
    st.integers(1, 40),
    st.integers(1, 40),
    st.integers(1, 4),
    st.sampled_from([np.uint8, np.uint16]),
    st.sampled_from(["PNG", "TIFF"]),
)
def test_lossless_formats_return_what_they_were_given(tmp_path_factory, height, width, channels, kind, name):
    pixels = np.random.default_rng(0).integers(0, np.iinfo(kind).max + 1, (height, width, channels), kind)
    (file := tmp_path_factory.mktemp("codec") / "picture").write_bytes(encode(Picture(pixels, name, xmp=XMP), name))
    picture = load(file)
    assert (picture.format, picture.xmp, picture.pixels.dtype) == (name, XMP, kind)
    np.testing.assert_array_equal(picture.pixels, pixels)


def test_a_grey_jpeg_and_a_lossy_webp_with_alpha(tmp_path, photo):
    photo.convert("L").save(tmp_path / "in.jpg")
    assert Image.open(enhanced(tmp_path / "in.jpg")).mode == "L"
    photo.putalpha(Image.linear_gradient("L").resize(photo.size))
    photo.save(tmp_path / "in.webp")
    result = enhanced(tmp_path / "in.webp")
    assert b"VP8 " in result.read_bytes()
    np.testing.assert_array_equal(Image.open(result).getchannel("A"), photo.getchannel("A"))


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("in.png", "P", {"transparency": 3}),
        ("in.png", "1", {}),
        ("in.tif", "P", {}),
        ("in.tif", "1", {"compression": "group4"}),
        ("in.tif", "RGB", {"compression": "tiff_lzw"}),
        ("in.tif", "YCbCr", {"compression": "jpeg", "tiffinfo": {274: 3}}),
        ("in.jpg", "RGB", {"progressive": True}),
    ],
)
def test_other_ways_of_storing_pixels(tmp_path, photo, name, mode, options):
    photo.convert(mode).save(tmp_path / name, **options)
    result = enhanced(tmp_path / name, ".png", strength=0)
    before, after = (
        np.asarray(ImageOps.exif_transpose(Image.open(f)).convert("RGBA")) for f in (tmp_path / name, result)
    )
    np.testing.assert_allclose(after, before, atol=1)


@pytest.mark.parametrize(
    ("name", "mode", "options", "cause"),
    [
        ("in.jpg", "CMYK", {}, "CMYK"),
        ("in.tif", "CMYK", {}, "CMYK"),
        ("in.tif", "F", {}, "not unsigned integers"),
        ("in.tif", "RGB", {"tiffinfo": {254: 1}}, "raw file"),
        *((f"in{suffix}", "RGB", {"save_all": True}, "several frames") for suffix in SUFFIXES[1:]),
    ],
)
def test_what_would_come_out_wrong_is_refused(tmp_path, photo, name, mode, options, cause):
    more = {"append_images": [ImageOps.invert(photo)]} if "save_all" in options else {}
    photo.convert(mode).save(tmp_path / name, **options, **more)
    with pytest.raises(InputError, match=f"{name} cannot be read as a picture: .*{cause}"):
        enhanced(tmp_path / name)


@pytest.mark.parametrize("after", SUFFIXES)
@pytest.mark.parametrize("before", SUFFIXES)
def test_metadata_survives_in_and_between_formats(tmp_path, photo, before, after):
    with Image.open(enhanced(save_with_metadata(photo, tmp_path / f"in{before}", 6), after)) as result:
        tags = result.getexif()
        assert (tags[ExifTags.Base.Make], tags[ExifTags.Base.Orientation]) == ("Nautilus", 6)
        assert tags.get_ifd(exif.EXIF) == {ExifTags.Base.FocalLength: pytest.approx(8.8), ExifTags.Base.MakerNote: NOTE}
        assert tags.get_ifd(exif.GPS)[ExifTags.GPS.GPSLatitude] == (16, 55, 1.25)
        assert (result.info["xmp"], result.info["icc_profile"]) == (XMP, ICC)
        assert before != after or after == ".webp" or result.info["dpi"] == pytest.approx((300, 300), abs=0.01)


def test_a_maker_note_keeps_its_position_in_a_tiff(tmp_path, photo):
    source = save_with_metadata(photo, tmp_path / "in.tif")
    result = enhanced(source).read_bytes()
    assert exif.parse(result).children[exif.EXIF].entries[exif.MAKER_NOTE].position == source.read_bytes().index(NOTE)


def test_a_jpeg_keeps_its_exif_bytes_but_not_its_old_previews(tmp_path, photo):
    photo.resize((16, 9)).save(small := io.BytesIO(), "JPEG")
    block = bytearray(camera_tags().tobytes()[6:])
    link, start = exif.parse(bytes(block)).link, len(block)
    block += struct.pack(">HHHIIHHIII", 2, 513, 4, 1, start + 30, 514, 4, 1, len(small.getvalue()), 0)
    with_thumbnail = block[:link] + struct.pack(">I", start) + block[link + 4 :] + small.getvalue()
    options = {"exif": b"Exif\0\0" + with_thumbnail, "comment": "wreck", "icc_profile": ICC + bytes(100_000)}
    photo.save(source := tmp_path / "in.jpg", "MPO", save_all=True, append_images=[photo], **options)
    assert Image.open(source).getexif().get_ifd(ExifTags.IFD.IFD1)
    with Image.open(enhanced(source)) as result:
        assert result.format == "JPEG" and result.info["exif"] == b"Exif\0\0" + block
        assert (result.info["comment"], result.info["icc_profile"]) == (b"wreck", options["icc_profile"])


def test_exif_as_imagemagick_writes_it_in_a_png(tmp_path, photo):
    block, text = camera_tags(3).tobytes(), PngImagePlugin.PngInfo()
    text.add_text("Raw profile type exif", f"\nexif\n{len(block):8}\n{block.hex()}\n", zip=True)
    photo.save(tmp_path / "in.png", pnginfo=text)
    assert Image.open(enhanced(tmp_path / "in.png", ".jpg")).info["exif"] == block


@given(st.integers(8, 170), st.binary(min_size=1, max_size=4))
def test_damaged_exif_never_costs_the_picture(position, junk):
    block = bytearray(camera_tags(6).tobytes()[6:])
    block[position : position + len(junk)] = junk
    picture = Picture(np.zeros((2, 3, 3), np.uint8), "JPEG", bytes(block))
    assert imagecodecs.tiff_decode(encode(picture.recoloured(picture.bgr()).turned_upright(), "TIFF")).size == 18


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_every_orientation_is_enhanced_upright_and_stored_as_it_was(tmp_path, photo, suffix, orientation):
    shown = ImageOps.exif_transpose(Image.open(save_with_metadata(photo, tmp_path / "shown.png", orientation)))
    expected = np.asarray(shown)[..., ::-1]
    source = save_with_metadata(photo, tmp_path / f"in{suffix}", orientation)
    np.testing.assert_array_equal(read_picture(source), expected)
    result = enhanced(source)
    assert load(result).pixels.shape == (54, 96, 3)
    np.testing.assert_array_equal(read_picture(result), Enhancer().enhance(expected))

    both = ImageOps.exif_transpose(Image.open(enhanced(source, ".png", side_by_side=True)))
    unlabelled = np.hstack([expected, Enhancer().enhance(expected)])
    np.testing.assert_array_equal(np.asarray(both)[12:, :, ::-1], unlabelled[12:])


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_cut_file_is_named(tmp_path, photo, suffix):
    photo.save(source := tmp_path / f"in{suffix}")
    source.write_bytes(source.read_bytes()[: source.stat().st_size * 3 // 4])
    with pytest.raises(InputError, match=rf"in\{suffix} cannot be read as a picture: it is cut short"):
        enhanced(source)


def test_a_png_with_one_wrong_byte_is_named(tmp_path, photo):
    photo.save(source := tmp_path / "in.png", compress_level=0)
    data = bytearray(source.read_bytes())
    data[-30] ^= 0x80
    source.write_bytes(data)
    with pytest.raises(InputError, match="checksum"):
        read_picture(source)


@pytest.mark.parametrize("ending", [b"\xff\xd9", bytes(5000)])
def test_a_jpeg_with_half_its_picture_is_not_filled_with_grey(tmp_path, murky, ending):
    data = cv2.imencode(".jpg", murky)[1].tobytes()
    (tmp_path / "in.jpg").write_bytes(data[: len(data) // 2] + ending)
    with pytest.raises(InputError, match="cut short or damaged"):
        read_picture(tmp_path / "in.jpg")


@pytest.mark.parametrize("ending", [b"", bytes(20) + b"\xff\xd9", b"\xff\xd9 and a trailer"])
def test_a_jpeg_with_all_its_picture_is_read(tmp_path, murky, ending):
    data = cv2.imencode(".jpg", murky)[1]
    (tmp_path / "in.jpg").write_bytes(data.tobytes()[:-2] + ending)
    np.testing.assert_array_equal(read_picture(tmp_path / "in.jpg"), cv2.imdecode(data, cv2.IMREAD_COLOR))


@given(st.sampled_from([*SUFFIXES, ".bmp"]), st.lists(st.tuples(st.integers(0, 300), st.integers(0, 255)), max_size=6))
def test_any_damage_gives_a_picture_or_an_input_error(tmp_path_factory, suffix, changes):
    file = save_with_metadata(Image.new("RGB", (20, 20)), tmp_path_factory.mktemp("damage") / f"in{suffix}")
    data = bytearray(file.read_bytes())
    for position, value in changes:
        data[position] = value
    file.write_bytes(data)
    try:
        assert read_picture(file).shape[2] == 3
    except InputError as error:
        assert file.name in str(error)


@pytest.mark.parametrize("suffix", [*SUFFIXES, ".bmp"])
def test_the_pixel_limit_is_checked_from_the_header(tmp_path, suffix):
    Image.new("RGB", (0x123, 0x45)).save(source := tmp_path / f"in{suffix}")
    layouts = {".jpg": ">HH", ".png": ">II", ".webp": "<HH", ".bmp": "<II"}
    data = source.read_bytes()
    if suffix == ".tif":
        for side in (0x123, 0x45):
            data = data.replace(struct.pack("<II", 1, side), struct.pack("<II", 1, 9000), 1)
    else:
        sides = (0x45, 0x123) if suffix == ".jpg" else (0x123, 0x45)
        data = data.replace(struct.pack(layouts[suffix], *sides), struct.pack(layouts[suffix], 9000, 9000), 1)
    if suffix == ".png":
        data = data[:29] + struct.pack(">I", zlib.crc32(data[12:29])) + data[33:]
    source.write_bytes(data)
    with pytest.raises(InputError, match="9000x9000 is past the limit of 67,108,864 pixels"):
        enhanced(source)


def test_a_format_that_would_lose_something_is_refused(tmp_path):
    cv2.imwrite(str(tmp_path / "in.png"), np.zeros((8, 8, 4), np.uint16))
    with pytest.raises(InputError, match="16 bits and alpha, which JPEG cannot hold"):
        enhanced(tmp_path / "in.png", ".jpg")
    with pytest.raises(InputError, match="must end in"):
        enhanced(tmp_path / "in.png", ".gif")


def test_a_tree_keeps_its_names_whatever_they_are(tmp_path, photo):
    formats = {  # a name, what it holds, and what its result holds
        "DSC_1.JPG": ("JPEG", "JPEG"),
        "DSC_1.png": ("JPEG", "PNG"),
        "珊瑚/риф [1] %d.Tiff": ("TIFF", "TIFF"),
        "珊瑚/غوص/no suffix": ("WEBP", "WEBP"),
        "alpha.jpg": ("PNG", "PNG"),
        os.fsdecode(b"caf\xe9.jpeg"): ("JPEG", "JPEG"),
        "n" * 251 + ".jpg": ("JPEG", "JPEG"),
    }
    source, notes = tmp_path / "in", []
    for name, (held, _) in formats.items():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        photo.convert("RGBA" if name == "alpha.jpg" else "RGB").save(source / name, held)
    for name in ("log.txt", "._DSC_1.JPG"):
        (source / name).write_text("not a picture")
    photo.save(source / "DSC_1.NEF", "TIFF")
    result, problems = enhance(source, tmp_path / "new" / "out", Job(note=notes.append))
    written = {f.relative_to(result).as_posix(): Image.open(f).format for f in result.rglob("*") if f.is_file()}
    assert written == {name: expected for name, (_, expected) in formats.items()} and not problems
    assert notes == ["not pictures, and so left out: 1 .nef, 1 .txt"]


def test_photos_do_not_depend_on_each_other(tmp_path, bgr):
    (source := tmp_path / "in").mkdir()
    frames = [cv2.add(bgr, (0, 0, 3 * number, 0)) for number in range(12)]
    for number, frame in enumerate(frames):
        cv2.imwrite(str(source / f"{number}.png"), frame)
    steps = []
    result = enhance(source, tmp_path / "out", Job(progress=lambda *step: steps.append(step))).output
    for shot, frame in zip(shots(result), frames, strict=True):  # in natural order
        np.testing.assert_array_equal(shot.pixels(), Enhancer().enhance(frame))
    assert steps == [(done, 12) for done in range(13)]


def test_links_are_followed_but_not_round_in_circles(tmp_path, photo):
    for folder in ("in/day", "elsewhere"):
        (tmp_path / folder).mkdir(parents=True)
        photo.save(tmp_path / folder / "a.jpg")
    links = {
        "in/day/loop": "in",
        "in/alias": "in/day",
        "in/up": ".",
        "in/card": "elsewhere",
        "elsewhere/on": "elsewhere",
    }
    for link, target in {**links, "in/lost.jpg": "nowhere", "in/self.jpg": "in/self.jpg"}.items():
        (tmp_path / link).symlink_to(tmp_path / target)
    os.mkfifo(tmp_path / "in/pipe.jpg")
    result, problems = enhance(tmp_path / "in", tmp_path / "out", Job())
    assert find_pictures(result) == [result / "card/a.jpg", result / "day/a.jpg"]
    assert all(name in problem for name, problem in zip(["lost.jpg", "pipe.jpg", "self.jpg"], problems, strict=True))


def test_kinds_of_footage(tmp_path, photo):
    photo.save(tmp_path / "misnamed.mp4", "PNG")
    assert (kind_of(tmp_path / "misnamed.mp4"), kind_of(tmp_path)) == ("picture", "folder")
    with pytest.raises(InputError, match="does not exist"):
        kind_of(tmp_path / "missing.jpg")
