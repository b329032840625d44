"""Renders report.html, from the contents alone."""

import base64
import hashlib
import io
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow.compute as pc

from benchrefresh.common.items import LETTERS
from benchrefresh.common.pictures import LARGEST_AS_IT_IS, LONGEST_SIDE, Picture, data_url
from benchrefresh.panel.analysis.scores import sweep
from benchrefresh.release.card import page_values
from benchrefresh.release.contents import CHANGELOG, NEWS, PICTURE_PACKS, REPORT, ReleaseContents
from benchrefresh.release.figures import Figures
from benchrefresh.release.folder import Stored
from benchrefresh.release.parquet import pictures_in, scratch_file
from benchrefresh.release.rendering import render
from benchrefresh.release.report.formulas import TYPESET_TAG
from benchrefresh.release.report.item_data import MOST_ITEMS, item_data, reviewed_errata
from benchrefresh.release.tables import key_flags, option_counts, origin_flags, tally

ERRATA_SHOWN = 200
ITEM_DATA_TAG = b'<script type="application/json" id="item-data">'
IN_THE_PAGE, IN_A_PACK = 15_000_000, 4_000_000  # bytes


class Pull(NamedTuple):
    kind: str
    options: int  # that the panel was shown
    members: float  # the mean number that chose one
    unpicked: float  # the share that nobody chose


def pulls(contents: ReleaseContents) -> list[Pull]:
    """On the hard subset, since easy items draw almost nobody from the key and may not have been expanded."""
    hard = contents.hard
    is_key, generated, harvested = key_flags(hard), origin_flags(hard, "generated"), origin_flags(hard, "harvested")
    pull = pc.list_flatten(hard["option_pull"]).fill_null(-1).to_numpy()
    replacing = pc.list_flatten(hard["option_replaces"]).is_valid().to_numpy()
    kinds = {
        "Keys": is_key,
        "The source’s wrong options": ~is_key & ~generated & ~harvested,
        "Harvested options": ~is_key & harvested,
        "Generated options": ~is_key & generated & ~replacing,
        "Generated as replacements": ~is_key & generated & replacing,
    }
    shown = {kind: pull[part & (pull >= 0)] for kind, part in kinds.items()}
    return [Pull(kind, len(of), float(of.mean()), float((of == 0).mean())) for kind, of in shown.items() if len(of)]


class KeyShare(NamedTuple):
    letter: str
    share: float
    expected: float  # if every item's key were placed at random


def key_shares(contents: ReleaseContents) -> list[KeyShare]:
    sizes, keys = option_counts(contents.full), contents.matrix.keys
    return [
        KeyShare(LETTERS[place], float((keys == place).mean()), float(((sizes > place) / sizes).mean()))
        for place in range(sizes.max())
    ]


def report_files(figures: Figures) -> dict[str, Stored]:
    """The page, and the pictures that do not fit in it."""
    contents = figures.contents
    assets = files("benchrefresh.release") / "templates" / "report"
    script = (assets / "browser.js").read_text("utf-8")
    news = orjson.loads(contents.extras[NEWS]) if NEWS in contents.extras else None
    errata, (pictures, packs) = reviewed_errata(contents, news), _picture_packs(contents)
    statuses = pc.replace_substring_regex(contents.full["review_status"], "accepted|corrected", "verified")
    page = render(
        "report.html",
        **page_values(figures),
        news=news,
        has_changelog=CHANGELOG in contents.extras,
        limits=contents.rule.recorded(),
        style=(assets / "style.css").read_text("utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        sweep=sweep(contents.matrix),
        key_shares=key_shares(contents),
        progress={name: tally(statuses.filter(part)) for name, part in figures.parts.items()},
        pulls=pulls(contents),
        errata=errata,
        errata_shown=ERRATA_SHOWN,
        most_items=MOST_ITEMS,
    )
    # The items go in as bytes: as one Python string, they would take four times the memory.
    head, _, tail = page.partition(ITEM_DATA_TAG)
    items, formulas = item_data(contents, errata, news, pictures)
    return {REPORT: b"".join([head, TYPESET_TAG, formulas, b"</script>", ITEM_DATA_TAG, items, tail]), **packs}


def _picture_packs(contents: ReleaseContents) -> tuple[dict[str, Any], dict[str, Stored]]:
    """What the page's script needs, with the first pictures; and scripts with the rest, which load when needed.

    Each picture has a number, and a pack holds a run of them. Core's come first, and then the other hard items'.
    """
    if not contents.has_pictures:
        return ({"rows": [], "packs": [], "first": []}, {})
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
    return ({"rows": by_row, "packs": packs, "first": first}, files)


def _address(picture: Picture) -> str:
    content, media_type = picture.read(), picture.media_type
    if len(content) > LARGEST_AS_IT_IS:
        from PIL import Image, ImageOps

        with Image.open(io.BytesIO(content)) as image:
            image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
            ImageOps.exif_transpose(image).convert("RGBA").save(smaller := io.BytesIO(), "WEBP", method=0)
        content, media_type = smaller.getvalue(), "image/webp"
    return data_url(content, media_type)
