"""The commands that measure models: score, evaluate and conformance."""

import click

COMMANDS: tuple[click.Command, ...] = ()
