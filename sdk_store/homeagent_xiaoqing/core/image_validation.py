"""Make sure that bytes from outside are an image, all of it and no more, of a bearable size."""

import io
import itertools
import os
import stat
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from homeagent_xiaoqing import containers
from homeagent_xiaoqing.files import Place
from homeagent_xiaoqing.limits import require_positive

if TYPE_CHECKING:
    from PIL.Image import Image

DEFAULT_IMAGE_FORMAT_EXTENSIONS = {
    "BMP": ".bmp",
    "GIF": ".gif",
    "JPEG": ".jpg",
    "PNG": ".png",
    "WEBP": ".webp",
}
WEB_IMAGE_FORMAT_EXTENSIONS = {
    name: suffix for name, suffix in DEFAULT_IMAGE_FORMAT_EXTENSIONS.items() if name != "BMP"
}
WEB_IMAGE_MIME_FORMATS = {f"image/{name.lower()}": name for name in WEB_IMAGE_FORMAT_EXTENSIONS}

_ByFormat = Mapping[str, Collection[str]]
_SUFFIXES: _ByFormat = {
    name: (suffix,) for name, suffix in DEFAULT_IMAGE_FORMAT_EXTENSIONS.items()
} | {"JPEG": (".jpg", ".jpeg")}


class ImageValidationError(ValueError):
    def __init__(self, reason: str, message: str = "") -> None:
        super().__init__(message or f"the image was refused: {reason}")
        self.reason = reason


@dataclass(frozen=True)
class ImageValidationLimits:
    max_bytes: int
    max_pixels: int
    max_frames: int = 120
    max_dimension: int | None = None
    max_decoded_bytes: int | None = None

    def __post_init__(self) -> None:
        unset = [
            name for name in ("max_dimension", "max_decoded_bytes") if vars(self)[name] is None
        ]
        require_positive(**{name: value for name, value in vars(self).items() if name not in unset})


@dataclass(frozen=True)
class ValidatedImage:
    format: str
    extension: str
    width: int
    height: int
    frames: int
    mode: str


def validate_image_bytes(
    payload: bytes,
    *,
    limits: ImageValidationLimits,
    format_extensions: Mapping[str, str] = DEFAULT_IMAGE_FORMAT_EXTENSIONS,
    expected_format: str | None = None,
    allowed_modes: _ByFormat | None = None,
    allow_animation: bool = True,
) -> ValidatedImage:
    from PIL import Image

    _require(isinstance(payload, bytes | bytearray | memoryview), "invalid_type")
    _require(len(payload) > 0, "empty_image")
    _require(len(payload) <= limits.max_bytes, "bytes_limit")
    payload = bytes(payload)
    try:
        with Image.open(io.BytesIO(payload)) as image:
            name, size, mode = image.format or "", image.size, image.mode
            _require(
                name in format_extensions and name in DEFAULT_IMAGE_FORMAT_EXTENSIONS,
                "unsupported_format",
            )
            _require(name == (expected_format or name).upper(), "format_mismatch")
            modes = (mode,) if allowed_modes is None else allowed_modes.get(name, ())
            _require(mode in modes, "mode_not_allowed")
            _check_size(image, limits)
            _require(containers.is_whole(name, payload), "invalid_container")
            image.verify()
        with Image.open(io.BytesIO(payload)) as image:
            _require(image.format == name, "format_changed")
            frames = _decode_frames(image, limits, allow_animation)
    except ImageValidationError:
        raise
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise ImageValidationError("decompression_bomb") from error
    except Exception as error:  # Pillow's decoders raise errors of many kinds.
        raise ImageValidationError("invalid_image") from error
    return ValidatedImage(name, format_extensions[name], *size, frames, mode)


def validate_image_path(
    path: Place,
    *,
    limits: ImageValidationLimits,
    format_extensions: Mapping[str, str] = DEFAULT_IMAGE_FORMAT_EXTENSIONS,
    format_suffixes: _ByFormat = _SUFFIXES,
    allowed_modes: _ByFormat | None = None,
    allow_animation: bool = True,
) -> ValidatedImage:
    image = validate_image_bytes(
        _read(Path(path), limits.max_bytes),
        limits=limits,
        format_extensions=format_extensions,
        allowed_modes=allowed_modes,
        allow_animation=allow_animation,
    )
    _check_suffix(Path(path).suffix, image, format_suffixes)
    return image


def validate_image_fd(
    fd: int,
    *,
    limits: ImageValidationLimits,
    expected_suffix: str | None = None,
    format_suffixes: _ByFormat = _SUFFIXES,
    **options: Any,
) -> ValidatedImage:
    """The file's position stays as it is. The options are those of `validate_image_bytes`."""
    try:
        status = os.fstat(fd)
        _require(stat.S_ISREG(status.st_mode), "not_regular_file")
        _require(status.st_size <= limits.max_bytes, "bytes_limit")
        payload = os.pread(fd, status.st_size + 1, 0)
    except OSError as error:
        raise ImageValidationError("source_read_error") from error
    image = validate_image_bytes(payload, limits=limits, **options)
    if expected_suffix:
        _check_suffix(expected_suffix, image, format_suffixes)
    return image


def _check_suffix(suffix: str, image: ValidatedImage, format_suffixes: _ByFormat) -> None:
    _require(suffix.lower() in format_suffixes.get(image.format, ()), "format_mismatch")


def _require(condition: bool, reason: str) -> None:
    if not condition:
        raise ImageValidationError(reason)


def _check_size(image: "Image", limits: ImageValidationLimits) -> None:
    from PIL.Image import MAX_IMAGE_PIXELS

    pixels = image.width * image.height
    _require(min(image.size) > 0, "invalid_dimensions")
    _require(max(image.size) <= (limits.max_dimension or pixels), "dimension_limit")
    _require(pixels <= limits.max_pixels, "pixel_limit")
    _require(pixels <= (MAX_IMAGE_PIXELS or pixels), "decompression_bomb")
    decoded = pixels * len(image.getbands())
    _require(decoded <= (limits.max_decoded_bytes or decoded), "decoded_bytes_limit")


def _decode_frames(image: "Image", limits: ImageValidationLimits, allow_animation: bool) -> int:
    for index in itertools.count():
        try:
            image.seek(index)
        except EOFError:
            break
        _require(allow_animation or index == 0, "animation_not_allowed")
        _require(index < limits.max_frames, "frame_limit")
        _check_size(image, limits)
        image.load()
    return index


def _read(path: Path, max_bytes: int) -> bytes:
    """The content of a plain file that stays the same from the first look to the last."""
    reason = "source_unavailable"
    try:
        before = path.lstat()
        _require(not stat.S_ISLNK(before.st_mode), "symlink")
        _require(stat.S_ISREG(before.st_mode), "not_regular_file")
        _require(before.st_nlink == 1, "hardlink")
        _require(before.st_size <= max_bytes, "bytes_limit")
        reason = "source_open_error"
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            reason = "source_read_error"
            _require(
                stat_identity(os.fstat(file.fileno())) == stat_identity(before), "source_changed"
            )
            payload = file.read(before.st_size + 1)
        reason = "source_changed"
        _require(stat_identity(path.lstat()) == stat_identity(before), reason)
    except OSError as error:
        raise ImageValidationError(reason) from error
    return payload


def stat_identity(status: os.stat_result) -> tuple[int, ...]:
    kind = stat.S_IFMT(status.st_mode)
    return status.st_dev, status.st_ino, kind, status.st_size, status.st_mtime_ns
