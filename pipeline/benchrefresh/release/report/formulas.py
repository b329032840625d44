"""Typesets formulas as MathML, in a form that the page's script can build with no markup."""

import re
from collections.abc import Collection, Iterable
from typing import Any
from xml.etree.ElementTree import Element

import orjson

from benchrefresh.common.markup import pieces

TYPESET_TAG = b'<script type="application/json" id="typeset">'
LONGEST_FORMULA = 4000
# Those that only shape a formula. A link, a style or a colour would let an item's text do more than be read.
ATTRIBUTES = {
    "accent", "columnalign", "displaystyle", "fence", "form", "linethickness", "mathvariant", "maxsize", "minsize",
    "movablelimits", "notation", "scriptlevel", "stretchy", "width",
}  # fmt: skip
# A macro can expand without end, and the others hide their argument.
_NOT_TYPESET = re.compile(r"\\(?:[gex]?def|(?:re)?new(?:command|environment)|DeclareMathOperator|href|[hv]?phantom)\b")
# The converter knows these only as arrays.
_ALIGNED = re.compile(r"\\(begin|end)\{(?:align(?:ed)?|eqnarray|gather(?:ed)?|split)\*?\}")
_LONE_BACKSLASH = re.compile(r"\\[\s\d-]")  # what is left of a row's end after one unescaping too many
_UNREAD = re.compile(r"&|.*\\\w.*", re.DOTALL)
_PERCENT = re.compile(r"(?<!\\)%")  # in a question it is never a comment
_CHARACTER = re.compile(r"&#x(?!0D[89A-F])([0-9A-F]{5});")  # as the converter writes a symbol

Node = list[Any]  # a tag, its attributes, and its children, which are texts or nodes


def typeset(texts: Iterable[str], earlier: bytes = b"", new: Collection[str] = ()) -> dict[str, Any]:
    """For the page's script: each text that holds a formula or code, in pieces, and each formula's tree.

    `earlier` is a report that had all the texts but the `new` ones. Typesetting again would be most of `derive`'s time.
    """
    stored = earlier.partition(TYPESET_TAG)[2].partition(b"</script>")[0]
    known = {name: dict(pairs) for name, pairs in orjson.loads(stored or b'{"marked": [], "formulas": []}').items()}
    marked, formulas = {}, {}
    for text in dict.fromkeys(texts):
        parts = known["marked"].get(text, ())
        if not stored or text in new:
            parts = [each.source if each.kind == "text" else [*each] for each in pieces(text)]
        for kind, latex, _ in (part for part in parts if not isinstance(part, str)):
            marked[text] = parts
            if kind in ("formula", "display") and latex not in formulas:
                formulas[latex] = known["formulas"][latex] if latex in known["formulas"] else _formula(latex)
    return {"marked": list(marked.items()), "formulas": list(formulas.items())}


def _formula(latex: str) -> Node | None:
    """None where it cannot be typeset faithfully. It is then shown as it was written."""
    from latex2mathml.converter import convert_to_element

    has_lost_rows = "&" in latex and "\\\\" not in latex and _LONE_BACKSLASH.search(latex)
    if len(latex) > LONGEST_FORMULA or _NOT_TYPESET.search(latex) or has_lost_rows:
        return None
    latex = _ALIGNED.sub(lambda match: rf"\{match[1]}{{array}}" + "{rll}" * (match[1] == "begin"), latex)
    try:
        math = convert_to_element(_PERCENT.sub(r"\\%", latex))
        # The converter passes on what it does not know as if it were a symbol.
        return None if any(_UNREAD.fullmatch(each.text or "") for each in math.iter()) else _node(math)
    except Exception:  # its errors share no base class
        return None


def _node(element: Element) -> Node:
    attributes = {name: value for name, value in element.items() if name in ATTRIBUTES}
    text = _CHARACTER.sub(lambda match: chr(int(match[1], 16)), element.text or "")

    return [element.tag, attributes, *([text] if text else []), *map(_node, element)]
