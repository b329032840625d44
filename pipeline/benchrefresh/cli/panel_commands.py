"""The commands that work on a panel's stored votes."""

import click

COMMANDS: tuple[click.Command, ...] = ()
