"""Writes an item's text so that Argilla shows it as it is, and reads back what reviewers copy out of it."""

import html
import io
import re
from collections.abc import Sequence

from benchrefresh.common.markup import Piece, pieces
from benchrefresh.common.pictures import LARGEST_AS_IT_IS, LONGEST_SIDE, Picture, data_url

# Argilla takes `$...$` for a formula only after a tag or a space, and before a space. Neither of these shows.
# A space before any other `$` would make it cut the text in the wrong place.
BEFORE_FORMULA, AFTER_FORMULA = "<wbr>", "\ufeff"
# Argilla's own code is pale red on pink.
_CODE_STYLE = "font-family:monospace;color:inherit;background:#8882;white-space:pre-wrap"
_BLOCK, _CODE = f'<pre style="{_CODE_STYLE};padding:.6em">', f'<span style="{_CODE_STYLE}">'
_SPECIAL = re.compile(
    r"[\\`*_\[\]<>&$|~@]|:(?=//)|(?<=www)\.|^[ #+=-]|^\d(?=\d*[.)](?:\s|$))|(?<= ) |\t",
    re.MULTILINE,
)
_ENTITY = re.compile(r"&(?:#\d+|nbsp|lt|gt|amp);")
_PICTURE = re.compile(r'\n?<span class="picture">.*?</span>')
# What a browser copies from a typeset formula.
_TYPESET = re.compile("[\u200b\u2061\U0001d400-\U0001d7ff]")


def as_markdown(text: str) -> str:
    return "".join(map(_written, pieces(text)))


def as_block(text: str) -> str:
    return f"\n\n{_BLOCK}{re.sub('[<>&$]', _entity, text.strip(chr(10)))}</pre>\n\n"


def as_image(picture: Picture, number: int, caption: str) -> str:
    content, media_type = picture.read(), picture.media_type
    if len(content) > LARGEST_AS_IT_IS:
        (smaller := picture.on_white()).thumbnail((LONGEST_SIDE, LONGEST_SIDE))
        smaller.save(file := io.BytesIO(), "JPEG", quality=88)
        content, media_type = file.getvalue(), "image/jpeg"
    source = data_url(content, media_type)
    image = f'<img alt="picture {number}" style="max-width:100%;max-height:60vh;background:white" src="{source}">'
    return f'<span class="picture">{as_markdown(caption)}{"<br>" * bool(caption)}{image}</span>'


def has_formula(text: str) -> bool:
    return any(piece.kind in ("formula", "display") for piece in pieces(text))


def _entity(match: re.Match[str]) -> str:
    """With leading zeros, which nobody types, so that it can be told from one that a reviewer means."""
    return f"&#{160 if match[0] == ' ' else ord(match[0]):07};"


def _written(piece: Piece) -> str:
    if piece.kind == "block":
        return as_block(piece.source)
    if piece.kind in ("formula", "display"):
        dollars = "$$" if piece.kind == "display" else "$"
        formula = re.sub(r"(?<!\\)%", r"\\%", " ".join(piece.text.split()))  # TeX would hide the rest as a comment
        return f"{BEFORE_FORMULA}{dollars}{formula.rstrip(chr(92) + ' ')}{dollars}{AFTER_FORMULA}"
    escaped = _SPECIAL.sub(_entity, piece.source)
    return f"{_CODE}{escaped}</span>" if piece.kind == "code" else escaped


def as_meant(typed: str, originals: Sequence[str], shown: str) -> str:
    """An edit of the `originals`, less the markup of `shown`, the field that Argilla's button copies as it was sent."""
    whole = "".join(originals)
    typed = _PICTURE.sub("", typed if "\xa0" in whole else typed.replace("\xa0", " "))
    kept: dict[int, str] = {}
    for piece in (each for original in originals for each in pieces(original) if each.kind != "text"):
        # A private-use character holds the place, so that what is restored is not unescaped.
        kept[mark := 0xF0000 + len(kept)] = piece.source
        gap = r"\n{0,2}" * (piece.kind == "block")
        typed = re.sub(gap + re.escape(_written(piece).strip("\n")) + gap, chr(mark), typed, count=1)
    typed = re.sub(rf"\n{{0,2}}{re.escape(_BLOCK)}(.*?)</pre>\n{{0,2}}", r"\n\1\n", typed, flags=re.DOTALL)
    typed = re.sub(rf"{re.escape(_CODE)}(.*?)</span>", r"\1", typed)
    typed = re.sub(rf"{BEFORE_FORMULA}(\$+)(.*?) ?\1{AFTER_FORMULA}?", r"\1\2\1", typed)
    ours = {name: html.unescape(name).replace("\xa0", " ") for name in _ENTITY.findall(shown) if name not in whole}
    meant = _ENTITY.sub(lambda match: ours.get(match[0], match[0]), typed).translate(kept)
    return meant if AFTER_FORMULA in whole else meant.replace(AFTER_FORMULA, "")


def is_copied_from_typeset(edit: str, original: str) -> bool:
    """Selecting a typeset formula copies its symbols, twice over and a line each, and not its source."""
    if not has_formula(original) or has_formula(edit):
        return False
    return bool(_TYPESET.search(edit)) or edit.count("\n") > original.count("\n") + 1
