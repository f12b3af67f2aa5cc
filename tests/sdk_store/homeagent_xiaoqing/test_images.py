import io
import os

import pytest
from PIL import Image

from homeagent_xiaoqing.core.image_validation import (
    ImageValidationError,
    ImageValidationLimits,
    validate_image_bytes,
    validate_image_fd,
    validate_image_path,
)

LIMITS = {"max_bytes": 10_000, "max_pixels": 1000}


def picture(kind, frames=1):
    first, *rest = (Image.new("RGB", (20, 10), (50 * n, 9, 9)) for n in range(frames))
    first.save(
        file := io.BytesIO(), kind, **({"save_all": True, "append_images": rest} if rest else {})
    )
    return file.getvalue()


def reason(validate, source, limits=(), **options):
    with pytest.raises(ImageValidationError) as caught:
        validate(source, limits=ImageValidationLimits(**LIMITS | dict(limits)), **options)
    return caught.value.reason


@pytest.mark.parametrize(
    ("kind", "frames"), [("BMP", 1), ("JPEG", 1), ("PNG", 1), ("PNG", 2), ("GIF", 3), ("WEBP", 2)]
)
def test_a_whole_image_passes_and_no_more_or_less(kind, frames):
    data = picture(kind, frames)
    image = validate_image_bytes(data, limits=ImageValidationLimits(**LIMITS))
    assert (image.format, image.width, image.height, image.frames) == (kind, 20, 10, frames)
    assert reason(validate_image_bytes, data + b"junk" + data[-12:]) == "invalid_container"
    assert reason(validate_image_bytes, data[:-5]) in ("invalid_container", "invalid_image")


@pytest.mark.parametrize(
    ("limits", "options", "expected"),
    [
        ({"max_bytes": 9}, {}, "bytes_limit"),
        ({"max_pixels": 199}, {}, "pixel_limit"),
        ({"max_dimension": 19}, {}, "dimension_limit"),
        ({"max_frames": 2}, {}, "frame_limit"),
        ({"max_decoded_bytes": 599}, {}, "decoded_bytes_limit"),
        ({}, {"allow_animation": False}, "animation_not_allowed"),
        ({}, {"expected_format": "png"}, "format_mismatch"),
        ({}, {"allowed_modes": {"GIF": {"L"}, "PNG": {"P"}}}, "mode_not_allowed"),
        ({}, {"format_extensions": {"PNG": ".png"}}, "unsupported_format"),
    ],
)
def test_limits(limits, options, expected):
    assert reason(validate_image_bytes, picture("GIF", 3), limits, **options) == expected


def test_what_is_no_image():
    found = [reason(validate_image_bytes, data) for data in ("text", b"", b"text", picture("TIFF"))]
    assert found == ["invalid_type", "empty_image", "invalid_image", "unsupported_format"]


def test_paths(tmp_path):
    for name in ("a.JPEG", "b.png", "c.jpg"):
        (tmp_path / name).write_bytes(picture("JPEG"))
    (tmp_path / "link").symlink_to("a.JPEG")
    os.link(tmp_path / "c.jpg", tmp_path / "hard")
    limits = ImageValidationLimits(**LIMITS)
    assert validate_image_path(tmp_path / "a.JPEG", limits=limits).extension == ".jpg"
    names = ("b.png", "link", "hard", ".", "gone")
    assert [reason(validate_image_path, tmp_path / name) for name in names] == [
        *("format_mismatch", "symlink", "hardlink", "not_regular_file", "source_unavailable")
    ]


def test_modes_go_by_format_and_the_decoded_size_by_frame():
    limits = ImageValidationLimits(**LIMITS, max_decoded_bytes=20 * 10 * 3)
    image = validate_image_bytes(picture("PNG", 2), limits=limits, allowed_modes={"PNG": {"RGB"}})
    assert (image.mode, image.frames) == ("RGB", 2)


def test_an_open_file_keeps_its_position(tmp_path):
    (tmp_path / "a").write_bytes(picture("PNG"))
    with open(tmp_path / "a", "rb", buffering=0) as file:
        file.seek(3)
        image = validate_image_fd(file.fileno(), limits=ImageValidationLimits(**LIMITS))
        assert (image.format, file.tell()) == ("PNG", 3)
        assert reason(validate_image_fd, file.fileno(), expected_suffix=".gif") == "format_mismatch"
