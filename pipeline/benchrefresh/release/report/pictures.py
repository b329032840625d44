"""The report's pictures. The first are in the page, and the rest in scripts beside it, which load when needed."""

import base64
import io
from typing import Any, NamedTuple

import numpy as np
import orjson

from benchrefresh.common.pictures import Picture
from benchrefresh.release.contents import PICTURE_PACKS, ReleaseContents
from benchrefresh.release.folder import Stored
from benchrefresh.release.parquet import pictures_in, scratch_file

IN_THE_PAGE, IN_A_PACK = 15_000_000, 4_000_000  # bytes
LARGEST_AS_IT_IS, LONGEST_SIDE = 200_000, 1400  # bytes; pixels


class Packs(NamedTuple):
    data: dict[str, Any]  # for the page's script
    files: dict[str, Stored]


def picture_packs(contents: ReleaseContents) -> Packs:
    """Each picture has a number, and a pack holds a run of them. Core's come first, and then the other hard items'."""
    if not contents.has_pictures:
        return Packs({"rows": [], "packs": [], "first": []}, {})
    contents.unpack_pictures()
    rows = pictures_in(contents.full)
    order = np.lexsort((~contents.is_hard, ~contents.is_core)).tolist()
    numbers = {each: number for number, each in enumerate(dict.fromkeys(each for row in order for each in rows[row]))}
    first: list[str] = []
    packs: list[tuple[int, str]] = []
    files: dict[str, Stored] = {}
    pack, size = first, 0
    for picture, number in numbers.items():
        pack.append(_address(picture))
        size += len(pack[-1])
        if size >= (IN_THE_PAGE if pack is first else IN_A_PACK) or number == len(numbers) - 1:
            if pack is not first:
                start, name = number + 1 - len(pack), f"{PICTURE_PACKS}pictures-{len(packs) + 1}.js"
                files[name] = path = scratch_file()
                path.write_bytes(b"addPictures(%d, %b);\n" % (start, orjson.dumps(pack)))
                packs.append((start, name))
            pack, size = [], 0
    by_row = [[(numbers[each], each.width, each.height) for each in row] for row in rows]
    return Packs({"rows": by_row, "packs": packs, "first": first}, files)


def _address(picture: Picture) -> str:
    content, media_type = picture.read(), picture.media_type
    if len(content) > LARGEST_AS_IT_IS:
        from PIL import Image, ImageOps

        with Image.open(io.BytesIO(content)) as image:
            image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
            ImageOps.exif_transpose(image).convert("RGBA").save(smaller := io.BytesIO(), "WEBP", method=0)
        content, media_type = smaller.getvalue(), "image/webp"
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
