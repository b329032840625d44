"""Pictures. An item names each by the hash of its bytes, which stay on disk until they are needed."""

import hashlib
import io
import re
import shutil
import tempfile
from base64 import b64encode
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from benchrefresh.common.errors import BenchrefreshError

if TYPE_CHECKING:
    from PIL.Image import Image

MARK = re.compile(r"<image (\d{1,3})>")  # counts an item's pictures from 1
WRITTEN_MARK = re.compile(r"<(?:image|img)[ _]?(\d{0,3})>", re.IGNORECASE)  # as sources have it
MAX_BYTES = 20_000_000  # hosted models take no more in one request
MAX_PIXELS = 50_000_000
LARGEST_AS_IT_IS, LONGEST_SIDE = 200_000, 1400  # as shown to people, in bytes and in pixels

# A file is named by its content, so a folder of another project can only add right answers.
_folders: dict[Path, None] = {}


class UnreadablePicture(ValueError):
    """Its message goes on from the picture's name."""


@dataclass(frozen=True, slots=True)
class Picture:
    sha256: str
    media_type: str
    width: int
    height: int

    @property
    def name(self) -> str:
        return f"{self.sha256}.{self.media_type.removeprefix('image/')}"

    @property
    def path(self) -> Path:
        for folder in list(_folders):
            if (path := folder / self.name).is_file():
                return path
        raise BenchrefreshError(f"the picture {self.name} is missing. Read the source again with `benchrefresh run`.")

    def read(self) -> bytes:
        return self.path.read_bytes()

    def on_white(self) -> "Image":
        """Upright and in RGB. Dropping the transparency would put black lines on black."""
        from PIL import Image, ImageOps

        with Image.open(self.path) as file:
            upright = ImageOps.exif_transpose(file).convert("RGBA")
        return Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB")


def data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{b64encode(content).decode()}"


def picture_of(content: bytes) -> Picture:
    """Checks the bytes, and keeps them for as long as this process runs."""
    from PIL import Image

    if len(content) > MAX_BYTES:
        raise UnreadablePicture(f"is over {MAX_BYTES // 10**6} MB. Scale it down")
    try:
        with Image.open(io.BytesIO(content), formats=("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF")) as image:
            kind, (width, height) = image.format, image.size
            if width * height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image.draft(None, (1, 1))  # a JPEG is still read to its end, and several times faster
            image.load()
            if kind in ("BMP", "TIFF", "GIF"):  # which some models and browsers refuse
                image.convert("RGBA").save(converted := io.BytesIO(), kind := "PNG")
                content = converted.getvalue()
    except Image.DecompressionBombError:
        raise UnreadablePicture(f"has over {MAX_PIXELS // 10**6} million pixels. Scale it down") from None
    except (OSError, SyntaxError, ValueError):
        raise UnreadablePicture("is not a whole PNG, JPEG, WebP, GIF, BMP or TIFF picture. Save it again") from None
    media_type = f"image/{'jpeg' if kind == 'MPO' else str(kind).lower()}"
    picture = Picture(hashlib.sha256(content).hexdigest(), media_type, width, height)
    folder = Path(_scratch().name)
    (folder / picture.name).write_bytes(content)
    look_in(folder)
    return picture


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="benchrefresh-pictures-")


def look_in(folder: Path) -> None:
    """Names a folder that `save_pictures` wrote."""
    _folders[folder.absolute()] = None


def save_pictures(pictures: Iterable[Picture], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for picture in pictures:
        if not (target := folder / picture.name).is_file():
            Path(shutil.copyfile(picture.path, folder / ".part")).replace(target)
    look_in(folder)


def in_places(text: str, pictures: Sequence[Picture]) -> list[str | Picture]:
    """A text with its pictures. Each stands at its first mark, and those with no mark come first."""
    parts: list[str | Picture] = []
    unplaced, start = dict(enumerate(pictures, 1)), 0
    for mark in MARK.finditer(text):
        if picture := unplaced.pop(int(mark[1]), None):
            parts += [text[start : mark.end()], picture]
            start = mark.end()
    return [part for part in (*unplaced.values(), *parts, text[start:]) if part]


def without_marks(text: str) -> str:
    """With every mark spelt alike, for comparing an item with what a log quotes of it."""
    return WRITTEN_MARK.sub("<image>", text) if "<" in text else text
