"""A function's annotated parameters as the arguments and options of a Click command."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import Parameter, getdoc, signature
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import click

COMMON = "Common options"
_METAVARS = {int: "N", float: "NUMBER"}


@dataclass(frozen=True)
class Argument:
    metavar: str
    help: str


@dataclass(frozen=True)
class Option:
    """Named after its parameter, unless `flags` says otherwise. A list repeats; `section` heads it in the help."""

    flags: str | None = None
    help: str = ""
    metavar: str | None = None
    min: int | None = None
    section: str = "Options"
    hidden: bool = False


class Group(click.Group):
    def __init__(self, help: str = "", **settings: Any) -> None:
        super().__init__(help=help, short_help=help, **settings)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # as they were added, not by the alphabet

    def add_function(self, function: Callable[..., Any], example: str, name: str | None = None) -> None:
        self.add_command(_Command(name or function.__name__.replace("_", "-"), function, example))


class _Command(click.Command):
    """Each parameter is annotated as `Annotated[type, Option(...)]` or `Annotated[type, Argument(...)]`."""

    def __init__(self, name: str, function: Callable[..., Any], example: str) -> None:
        parameters, text = signature(function).parameters.values(), getdoc(function) or ""
        options, summary = [_for_click(parameter) for parameter in parameters], text.partition("\n\n")[0]
        super().__init__(name, callback=function, params=options, help=text, short_help=summary, epilog=example)
        self._descriptions = [get_args(parameter.annotation)[1] for parameter in parameters]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter, about in zip(self.params, self._descriptions, strict=True):
            if isinstance(about, Argument):
                sections["Arguments"].append((about.metavar, about.help))
            elif record := parameter.get_help_record(ctx):
                sections.setdefault(about.section, []).append(record)
        for title in sorted(sections, key=lambda title: title == COMMON):
            if sections[title]:
                with formatter.section(title):
                    formatter.write_dl(sections[title])

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        formatter.write(f"\nExample: {self.epilog}\n")  # on one line, so that it can be copied


def _for_click(parameter: Parameter) -> click.Parameter:
    kind, about = get_args(parameter.annotation)
    if get_origin(kind) in (Union, UnionType):
        (kind,) = set(get_args(kind)) - {NoneType}
    required = parameter.default is Parameter.empty
    settings: dict[str, Any] = {"required": True} if required else {"required": False, "default": parameter.default}
    if repeats := get_origin(kind) is list:
        (kind,) = get_args(kind)
        settings["callback"] = lambda _context, _parameter, given: list(given) if given else None
    if isinstance(about, Argument):
        return click.Argument([parameter.name], metavar=about.metavar, nargs=-1 if repeats else 1, **settings)
    name = parameter.name.removesuffix("_").replace("_", "-")
    flags = about.flags or (f"--{name}/--no-{name}" if parameter.default is True else f"--{name}")
    if kind is bool:
        settings["is_flag"] = True
    else:
        settings |= {"type": _type(kind, about), "multiple": repeats, "metavar": about.metavar or _METAVARS.get(kind)}
    return click.Option([flags, parameter.name], help=about.help, hidden=about.hidden, show_default=True, **settings)


def _type(kind: Any, about: Option) -> Any:
    if get_origin(kind) is Literal:
        return click.Choice(get_args(kind), case_sensitive=False)
    return kind if about.min is None else click.IntRange(about.min)
