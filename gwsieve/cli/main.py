"""The `gwsieve` command."""

import gc
from importlib import import_module
from typing import Any

import click

from gwsieve import __version__
from gwsieve.errors import InputError, RunError

COMMANDS = (
    "scan",
    "sets",
    "significance",
    "survival",
    "additivity",
    "merge",
    "report",
    "export",
    "demo",
    "simulate",
)


class _Commands(click.Group):
    """Finds the command `name` in `gwsieve.cli.name`, and turns failures into one message."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return getattr(import_module(f"gwsieve.cli.{cmd_name}"), cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        from gwsieve.cli.options import refuse_repeated_flags

        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            refuse_repeated_flags(command, ctx, rest)
        return name, command, rest

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except MemoryError:
            click.echo("Error: Ran out of memory. Use fewer rows, columns or threads.", err=True)
            ctx.exit(1)
        except (InputError, RunError, OSError) as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(1 if isinstance(error, RunError) else 2)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="gwsieve")
def main() -> None:
    """Genetic association scans with a neural-network sieve test.

    To see one at work, run: gwsieve demo
    """


def run() -> None:
    """Run `main` as a process of its own."""
    # Imports make a million lasting objects. Searching them for cycles, as they are made and
    # again at exit, would take a fifth of a short run.
    gc.set_threshold(200_000)
    try:
        main(prog_name="gwsieve")
    finally:
        gc.freeze()
