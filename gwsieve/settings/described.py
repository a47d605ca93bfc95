"""The declared settings one by one, as help, the reference and a run's identity need them."""

import inspect
from collections.abc import Callable
from typing import Any

import msgspec

from gwsieve.settings.declared import SCAN_ONLY, SETS, Settings


class Setting(msgspec.Struct, frozen=True):
    """One field of `Settings`, as help and the reference show it."""

    name: str
    kind: msgspec.inspect.Type
    default: Any
    group: str
    metavar: str | None
    text: str
    incidental: bool = False

    @property
    def names_inputs(self) -> bool:
        return self.metavar in ("FILE", "PREFIX", "TABLE") and not self.incidental

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def repeatable(self) -> bool:
        return isinstance(self.kind, msgspec.inspect.VarTupleType)

    @property
    def choices(self) -> tuple[str, ...]:
        """The values allowed, if they are few; the default first."""
        values = getattr(self.kind, "values", ())
        return tuple(sorted(values, key=lambda value: value != self.default))

    @property
    def placeholder(self) -> str | None:
        return "|".join(self.choices) or self.metavar

    @property
    def help(self) -> str:
        return self.text + (f" Default: {self.default}." if self.default else "")


def _describe(field: Any) -> Setting:
    kind = getattr(field.type.type, "types", [field.type.type])[0]  # Without "| None".
    text = field.type.extra_json_schema["description"]
    return Setting(field.name, kind, field.default, text=text, **field.type.extra)


_STRUCT: Any = msgspec.inspect.type_info(Settings)
SETTINGS = {field.name: _describe(field) for field in _STRUCT.fields}


def settings_of(command: str) -> dict[str, Setting]:
    """The settings that `scan` or `sets` takes."""
    if command == "sets":
        return {name: each for name, each in SETTINGS.items() if name not in SCAN_ONLY}
    return {name: each for name, each in SETTINGS.items() if each.group != SETS}


def spelling_out_settings[Function: Callable[..., Any]](
    function: Function, command: str = "scan"
) -> Function:
    """Show `help` the settings in place of ``**settings`` and the docstring's ``{settings}``."""
    signature = inspect.signature(function)
    *own, _ = signature.parameters.values()
    keywords = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=setting.default)
        for name, setting in settings_of(command).items()
    ]
    vars(function)["__signature__"] = signature.replace(parameters=[*own, *keywords])
    entries = [
        f"{name} : {setting.placeholder or 'bool'}\n    {setting.help}"
        for name, setting in settings_of(command).items()
    ]
    function.__doc__ = (inspect.getdoc(function) or "").replace("{settings}", "\n".join(entries))
    return function
