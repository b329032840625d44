"""Tells equal formulas, such as `2(x+1)` and `2x+2`, by their values at a few points.

A formula is rebuilt from known tokens, parsed into a tree and walked. Nothing in it is ever executed.
"""

import ast
import cmath
import operator
import re
import zlib
from collections.abc import Callable
from functools import lru_cache

LONGEST = 120
BOX = re.compile(r"\\(?:boxed|fbox)\{")
_FUNCTIONS: dict[str, Callable[[complex], complex]] = {
    "sqrt": cmath.sqrt,
    "exp": cmath.exp,
    "ln": cmath.log,
    "sin": cmath.sin,
    "cos": cmath.cos,
    "tan": cmath.tan,
}
_CONSTANTS = {"pi": cmath.pi, "e": cmath.e}
_OPERATORS: dict[type[ast.operator], Callable[[complex, complex], complex]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}
_GROUP = r"\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*)\}"
_FRACTION = re.compile(rf"\\[dt]?frac ?{_GROUP} ?{_GROUP}")
_BARE_FRACTION = re.compile(r"(\\[dt]?frac) ?(\d|\{[^{}]*\}) ?(\w)")
_ROOT = re.compile(rf"\\sqrt ?\[(\d)\] ?{_GROUP}")
_CUBE_ROOT = re.compile(r"(?:∛|cbrt) ?([\d.]+|[a-z]\b|\([^()]*\))")
_BARE_ROOT = re.compile(r"sqrt ?([\d.]+|[a-z]\b)")
_SYMBOLS = str.maketrans(dict.fromkeys("×·⋅•", "*") | {"÷": "/", "{": "(", "}": ")", "π": " pi ", "√": " sqrt"})
_TOKEN = re.compile(rf"{'|'.join(_FUNCTIONS)}|pi|\d+\.?\d*|\.\d+|\S")
_VALUE = re.compile(r"[a-z]+|[0-9.]*[0-9]\.?")
_WORD = re.compile(r"[a-z]{3}|^[a-z ]*$")
_KNOWN_NAME = re.compile(f"{'|'.join(_FUNCTIONS)}|pi")
# Ranges, orders and dates only look like arithmetic: 10-20, 1-3-2, 5/1/2021.
_NOT_ARITHMETIC = re.compile(r"^[\da-z. ]+(?:-[\da-z. ]+){2,}$|^[\d. ]+-[\d. ]+$|\d+/\d+/\d|\d \d")
_SIGNS = (1, 1, -1)


@lru_cache(maxsize=4096)
def formula_values(text: str) -> tuple[complex, ...] | None:
    """`text` is in plain form. A formula with no variable has the same value at each point."""
    if len(text) > LONGEST or _NOT_ARITHMETIC.search(text):
        return None
    if "\\" in text:
        text = _BARE_FRACTION.sub(r"\1{\2}{\3}", _ROOT.sub(r"((\2)^(1/\1))", text)).replace("\\div", "/")
    if "∛" in text or "cbrt" in text:
        text = _CUBE_ROOT.sub(r"(\1^(1/3))", text)
    while "frac" in text and (simpler := _FRACTION.sub(r"((\1)/(\2))", text)) != text:
        text = simpler
    text = _BARE_ROOT.sub(r"sqrt(\1)", text.replace("\\", " ").replace("**", "^").translate(_SYMBOLS))
    if _WORD.search(_KNOWN_NAME.sub("0", text)):
        return None
    source = ""
    ends_value = False
    for token in _TOKEN.findall(text):
        is_value = bool(_VALUE.fullmatch(token))
        if not is_value and token not in "+-*/^()":
            return None
        source += " * " if ends_value and (is_value or token == "(") else " "
        source += "**" if token == "^" else token
        ends_value = (is_value and token not in _FUNCTIONS) or token == ")"
    try:
        tree = ast.parse(source.strip(), mode="eval").body
        values = tuple(_value(tree, point) for point in range(len(_SIGNS)))
    except (SyntaxError, ValueError, ArithmeticError):
        return None
    return values if all(map(cmath.isfinite, values)) else None


def same_formula(first: str, second: str) -> bool:
    one, other = formula_values(first), formula_values(second)
    if one is None or other is None:
        return False
    return all(cmath.isclose(left, right, rel_tol=1e-12) for left, right in zip(one, other, strict=True))


def _value(node: ast.expr, point: int) -> complex:
    match node:
        case ast.Constant(value=int() | float() as number):
            return complex(number)
        case ast.Name(id=name) if name in _CONSTANTS:
            return complex(_CONSTANTS[name])
        case ast.Name(id=name):
            return complex(_SIGNS[point] * (0.5 + zlib.crc32(f"{name}{point}".encode() * 3) / 2**32))
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            return 0 - _value(operand, point) if isinstance(sign, ast.USub) else _value(operand, point)
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            return _OPERATORS[type(op)](_value(left, point), _value(right, point))
        case ast.Call(func=ast.Name(id=name), args=[argument]) if name in _FUNCTIONS:
            return _FUNCTIONS[name](_value(argument, point))
    raise ValueError("not arithmetic")


def in_box(text: str, start: int) -> str:
    """From `start` to the brace that closes the box, in dollar signs if it is LaTeX. Empty if none does."""
    depth = 1
    for brace in re.compile(r"\\.|[{}]").finditer(text, start):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            inside = text[start : brace.start()].strip()
            return f"${inside}$" if re.search(r"[\\^_]", inside) else inside
    return ""
