"""Reads a YAML file into a settings class."""

import io
import re
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from benchrefresh.common.errors import InputError
from benchrefresh.common.text import read_settings_text
from benchrefresh.common.wording import suggestion

MAX_SETTINGS_BYTES = 1_000_000
SECRET_KEYS = {"api_key", "apikey", "token", "secret", "password"}


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False)
    ignored_keys: ClassVar[tuple[str, ...]] = ()  # stored files may still have them

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, Mapping):
            known = {*cls.model_fields, *cls.ignored_keys}
            problems = [_unknown_key(str(key), cls) for key in given if key not in known]
            if problems:
                raise ValueError(" ".join(problems))
        return given


def as_share(given: Any) -> Any:
    """A percentage as a number, and anything else as it is."""
    percent = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*%\s*", given) if isinstance(given, str) else None
    return float(percent[1]) / 100 if percent else given


def _unknown_key(key: str, kind: type[Settings]) -> str:
    if key.lower() in SECRET_KEYS:
        return (
            f"`{key}` must not be in this file, which gets published. Put the secret in an environment "
            "variable, and name that variable with `api_key_env`."
        )
    return f"`{key}` is not a setting. {suggestion(key, kind.model_fields)}"


S = TypeVar("S", bound=Settings)


def load_settings(path: Path, kind: type[S]) -> S:
    try:
        content = YAML(typ="safe", pure=True).load(read_settings_text(path, MAX_SETTINGS_BYTES))
    except MarkedYAMLError as error:
        # Only the line number is shown: the line itself might hold a secret.
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = str(error.problem).split(" with value")[0]
        raise InputError(f"{path}{line}: not valid YAML ({problem}). Correct that line.") from None
    except (YAMLError, RecursionError, ValueError, TypeError):
        raise InputError(f"{path}: not valid YAML. Save it as plain `key: value` lines.") from None
    try:
        return kind.model_validate({} if content is None else content)
    except ValidationError as error:
        raise InputError("\n".join(f"{path}: {problem}" for problem in problems(error))) from None


def problems(error: ValidationError) -> list[str]:
    """Pydantic's complaints in plain words. They leave out the values given, which might be secrets."""
    lines = []
    for detail in error.errors()[:20]:
        place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in detail["loc"])
        message = {
            "missing": "this is required. Add it.",
            "model_type": "expected `key: value` pairs here.",
            "string_type": "expected text. Put it in quotes.",
            "string_pattern_mismatch": "this has characters that are not allowed here. See the settings reference.",
        }.get(detail["type"], detail["msg"].removeprefix("Value error, "))
        lines.append(f"{place.lstrip('.')}: {message}" if place else message)
    return lines


@lru_cache(8)
def read_yaml(content: bytes) -> Any:
    """A run reads the same lock and dvc.yaml several times, and YAML is slow. Callers must not change the result."""
    return YAML(typ="safe").load(content)


def yaml_text(value: object) -> str:
    yaml = YAML(typ="safe", pure=True)
    yaml.default_flow_style = False
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.representer.ignore_aliases = lambda _: True
    yaml.width = 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    text = io.StringIO()
    yaml.dump(value, text)
    return text.getvalue()
