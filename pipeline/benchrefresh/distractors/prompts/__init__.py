"""The writer's and the judge's prompts. Replies are stored by prompt, so changing one repeats its calls."""

import re
from dataclasses import dataclass
from importlib.resources import files
from itertools import cycle
from pathlib import Path
from typing import Literal

from benchrefresh.common.errors import InputError, refuse_newer
from benchrefresh.common.text import read_settings_text
from benchrefresh.common.wording import suggestion
from benchrefresh.models.calls import Message

PROMPTS = "prompts"
MAX_PROMPT_BYTES = 1_000_000
_DIVIDER = re.compile(r"^---[ \t]*$", re.MULTILINE)
_FIELD = re.compile(r"\$\{(\w+)\}")
FORMAT = 2
_SUCCESSORS = {"writer-1": "writer-2", "judge-1": "judge-2"}  # stored settings may name these
# Each is named by an example. Asked whether options were "cross-referring", a small model said yes to most items.
FLAGS = ("like_both_a_and_b", "like_true_or_false", "negated")
_FORMAT_LINE = re.compile(r"format:[ \t]*(\d{1,3})[ \t]*\r?\n")
_ROLES: tuple[Literal["user", "assistant"], ...] = ("user", "assistant")


@dataclass(frozen=True)
class Prompt:
    """Either instructions, after which the item is sent as JSON, or a template with `${fields}` for a small model."""

    where: str
    text: str
    format: int | None = None  # by a first line such as `format: 2`, which is not sent

    @property
    def is_template(self) -> bool:
        return bool(_FIELD.search(self.text))

    def parts(self, **fields: object) -> list[str]:
        """Divides first and fills in one pass, so an item's text can add neither a part nor a field."""
        return [_FIELD.sub(lambda match: str(fields[match[1]]), part.strip()) for part in _DIVIDER.split(self.text)]

    def turns(self, **fields: object) -> tuple[Message, ...]:
        """The system turn, then the user's and the assistant's in turn."""
        system, *others = self.parts(**fields)
        return (Message("system", system), *map(Message, cycle(_ROLES), others))

    def check_fields(self, required: set[str], optional: set[str]) -> None:
        used = set(_FIELD.findall(self.text))
        if unknown := used - required - optional:
            name = min(unknown)
            raise InputError(f"{self.where}: `${{{name}}}` is not a field. {suggestion(name, required | optional)}")
        if self.format and not used and len(self.turns()) % 2 == 0:
            raise InputError(f"{self.where}: its last example has no reply. Add one below a line of `---`.")
        if used and (missing := required - used):
            raise InputError(f"{self.where}: this template lacks `${{{min(missing)}}}`. Add it.")

    def check_format(self, role: str) -> None:
        """For a writer or a judge that is about to be asked. A project that needs no call keeps its old prompt."""
        if not self.is_template and self.format != FORMAT:
            raise InputError(
                f"{self.where}: a {role}'s instructions must open with the line `format: {FORMAT}`, and explain the "
                f"flags {', '.join(FLAGS)}. Copy both from {files(__name__) / f'{role}-{FORMAT}.txt'}, or remove "
                "`prompt` from params.yaml."
            )


def load_prompt(name: str, root: Path) -> Prompt:
    """The project's own file of that name, or else the built-in one."""
    own = root / PROMPTS / f"{name}.txt"
    built_in = [file.name.removesuffix(".txt") for file in files(__name__).iterdir() if file.name.endswith(".txt")]
    if own.is_file():
        found = _parsed(str(own), read_settings_text(own, MAX_PROMPT_BYTES).strip())
        if not found.text:
            raise InputError(f"{own} is empty. Write the prompt in it, or remove it.")
        return found
    if name in _SUCCESSORS:
        return load_prompt(_SUCCESSORS[name], root)
    if name not in built_in:
        known = [*built_in, *(path.stem for path in own.parent.glob("*.txt"))]
        raise InputError(f"params.yaml: prompt: there is no {own}. {suggestion(name, known)}")
    return _parsed(f"prompt {name}", (files(__name__) / f"{name}.txt").read_text(encoding="utf-8").strip())


def _parsed(where: str, text: str) -> Prompt:
    if not (line := _FORMAT_LINE.match(text)):
        return Prompt(where, text)
    refuse_newer(where, int(line[1]), FORMAT)
    return Prompt(where, text[line.end() :].strip(), int(line[1]))
