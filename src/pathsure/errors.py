"""Errors that a user can act on. The command line prints them as one message and exits."""

import importlib
from collections.abc import Collection
from types import ModuleType


class PathsureError(ValueError):
    """The input or the options cannot give an answer."""


class UsageError(PathsureError):
    """An option is wrong, or does not go with the others."""


class InputError(PathsureError):
    """A file cannot be read. Names the file, the cause and, where known, the line (from 1)."""

    def __init__(self, file: str, cause: str, line: int | None = None) -> None:
        super().__init__(file, cause, line)
        self.file, self.cause, self.line = file, cause, line

    @property
    def reason(self) -> str:
        return self.cause if self.line is None else f"line {self.line}: {self.cause}"

    def __str__(self) -> str:
        return f"{self.file}{':' if self.line is None else ','} {self.reason}"


def require_choice(option: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise UsageError(f"{option} is {value!r}; choose one of {', '.join(choices)}")


def require_confidence(confidence: float) -> None:
    if not 0.5 <= confidence < 1:
        raise UsageError(f"confidence is {confidence:g}; give a fraction from 0.5 up to but not 1, such as 0.95")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional library, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UsageError(
            f'this needs {module}. In your copy of pathsure, run: pip install ".[{extra}]"'
            f" (or: pip install {module.partition('.')[0]})"
        ) from error
