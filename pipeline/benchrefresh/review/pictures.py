"""An item's pictures at a size for reviewers."""

import io
from collections.abc import Sequence
from typing import TYPE_CHECKING

from benchrefresh.common.pictures import Picture

if TYPE_CHECKING:
    from PIL.Image import Image

LARGEST_AS_IT_IS, LONGEST_SIDE = 200_000, 1400  # bytes; pixels
CAPTION_SHARE = 1 / 30  # of the width


def for_screen(picture: Picture) -> tuple[bytes, str]:
    """Its bytes and their media type."""
    content = picture.read()
    return (
        (content, picture.media_type) if len(content) <= LARGEST_AS_IT_IS else (_jpeg(_opened(picture)), "image/jpeg")
    )


def contact_sheet(pictures: Sequence[Picture]) -> tuple[bytes, int, int]:
    """A JPEG with each picture under its mark, in a grid, and its width and height."""
    from PIL import Image, ImageDraw, ImageOps

    images = [_opened(picture) for picture in pictures]
    across = 1 if len(images) == 1 else 2 if len(images) <= 4 else 3
    width, height = (max(sides) for sides in zip(*(image.size for image in images), (120, 1), strict=True))
    images = [ImageOps.contain(image, (width, height)) for image in images]  # or a small one would be unreadable
    caption = max(round(across * width * CAPTION_SHARE), 12)
    width, height = width + caption, height + 2 * caption
    sheet = Image.new("RGB", (across * width, -(-len(images) // across) * height), "white")
    for place, image in enumerate(images):
        left, top = place % across * width, place // across * height
        ImageDraw.Draw(sheet).text((left, top), f"<image {place + 1}>", "black", font_size=caption)
        sheet.paste(image, (left, top + caption * 3 // 2))
    sheet.thumbnail((2 * LONGEST_SIDE, 2 * LONGEST_SIDE))
    return _jpeg(sheet), *sheet.size


def _opened(picture: Picture) -> "Image":
    from PIL import Image, ImageOps

    with Image.open(picture.path) as file:
        upright = ImageOps.exif_transpose(file).convert("RGBA")
    image = Image.alpha_composite(Image.new("RGBA", upright.size, "white"), upright).convert("RGB")
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    return image


def _jpeg(image: "Image") -> bytes:
    image.save(file := io.BytesIO(), "JPEG", quality=88)
    return file.getvalue()
