"""The writer's and the judge's prompts. Replies are stored by prompt, so changing one repeats its calls."""

from functools import cache
from importlib.resources import files


@cache
def prompt(name: str) -> str:
    return (files(__name__) / f"{name}.txt").read_text(encoding="utf-8").strip()
