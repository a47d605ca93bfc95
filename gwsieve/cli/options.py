"""Click options made from the declared settings, and help that groups them."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import click
from msgspec import inspect

from gwsieve.errors import InputError
from gwsieve.settings import SETTINGS, Setting

_CLICK_TYPES: dict[type, type] = {inspect.IntType: int, inspect.FloatType: float}


class GroupedOption(click.Option):
    """An option that help lists under the heading `group`."""

    def __init__(self, *args: Any, group: str = "Options", **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.group = group


class GroupedCommand(click.Command):
    """A command whose help lists its options by group."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                groups.setdefault(getattr(parameter, "group", "Options"), []).append(record)
        for heading, records in groups.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def setting_options(*names: str) -> Callable[[Callable], Callable]:
    """Add the flags of these settings. One that the user leaves out arrives as None."""

    def decorate(command: Callable) -> Callable:
        for name in reversed(names):
            command = _option(SETTINGS[name])(command)
        return command

    return decorate


def refuse_repeated_flags(command: click.Command, parent: click.Context, args: list[str]) -> None:
    """Click would keep the last value alone."""
    parser = command.make_parser(click.Context(command, parent, resilient_parsing=True))
    for parameter, count in Counter(parser.parse_args(list(args))[2]).items():
        if count > 1 and not parameter.multiple:
            raise InputError(f"{parameter.opts[-1]} is given {count} times. Give it once.")


def _option(setting: Setting) -> Callable[[Callable], Callable]:
    is_flag = isinstance(setting.kind, inspect.BoolType)
    return click.option(
        setting.flag,
        cls=GroupedOption,
        group=setting.group,
        type=None if is_flag else _CLICK_TYPES.get(type(setting.kind), str),
        is_flag=is_flag,
        multiple=setting.repeatable,
        default=None,
        metavar=setting.placeholder,
        help=setting.help,
        callback=lambda ctx, parameter, value: None if value == () else value,
    )
