"""The commands, the library and the views agree in their options and words."""

import inspect
from collections import defaultdict
from functools import reduce
from importlib import import_module

import click
import pytest

import pathsure
from pathsure.cli.main import _program
from pathsure.readers.table import FAMILIES, formats


def commands(group, words=()):
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from commands(command, (*words, name))
        else:
            yield " ".join((*words, name)), command


COMMANDS = dict(commands(_program("--help")))


def options(command):
    return [option for option in command.params if isinstance(option, click.Option) and not option.hidden]


@pytest.mark.parametrize("name", COMMANDS)
def test_help_explains_every_option_and_shows_an_example(cli, name):
    assert [option.name for option in options(COMMANDS[name]) if not option.help.endswith(".")] == []
    assert f"pathsure {name}" in cli(*name.split(), "--help").out.partition("Example:")[2]


@pytest.mark.parametrize("name", COMMANDS)
def test_the_library_takes_each_option_with_the_same_default(name):
    function = reduce(getattr, name.replace("-", "_").split(), pathsure)
    keywords = inspect.signature(function).parameters
    takes_any = any(keyword.kind == keyword.VAR_KEYWORD for keyword in keywords.values())
    own = [option for option in options(COMMANDS[name]) if option.name not in {"format", "out"}]
    assert takes_any or [option.name for option in own if option.name not in keywords] == []
    defaults = {o.name: o.default for o in own if o.name in keywords and not o.required and o.default is not None}
    assert defaults == {key: keywords[key].default for key in defaults}


def test_spans_and_moments_are_told_apart_everywhere():
    named = defaultdict(set)
    for command in COMMANDS.values():
        for option in options(command):
            named[option.metavar].add(option.opts[0])
    assert named["TIME"] == {"--from", "--to", "--at"}
    assert not named["DURATION"] & named["TIME"]


def test_the_reader_table_leaves_out_no_row():
    assert list(formats()) == [row for name in FAMILIES for row in import_module(f"pathsure.readers.{name}").FORMATS]
