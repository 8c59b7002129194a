"""The `pathsure` program."""

import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

import click

from pathsure import progress
from pathsure.cli.parameters import Group
from pathsure.cli.terminal import Terminal, after_closed_pipe
from pathsure.errors import PathsureError

# The module of pathsure.cli whose `app` holds each command. Only the one that is asked for is loaded.
COMMANDS = {
    "report": "report",
    "loss": "loss",
    "delay": "delay",
    "check": "sla",
    "compare": "sla",
    "plan": "loss",
    "probe": "live",
    "reflect": "live",
    "watch": "watch",
    "hops": "traces",
    "census": "traces",
    "tails": "tails",
    "bursts": "bursts",
}
# Commands with subcommands; each has a module of its own name.
GROUPS = ("mesh", "traffic", "routes", "graph", "peers", "simulate")

_INTERRUPTED = 130
_ONE_VALUE = ". An option takes one value: for many files, name their folder or repeat the option"


def run() -> int:
    """The program's entry point."""
    # Importing Numba makes many lasting objects, and looking through them for garbage takes a third of a second.
    gc.set_threshold(200_000)
    status = main()
    gc.freeze()
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    # Monitoring systems read 2 as "the check failed", so `check` reports errors as 3.
    error_status = 3 if arguments[0] == "check" else 2
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    progress.listener = Terminal()
    try:
        status = _program(arguments[0]).main(arguments, "pathsure", standalone_mode=False, max_content_width=120)
        sys.stdout.flush()
        return int(status or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
    except click.ClickException as error:
        message = error.format_message()
        _complain(message + _ONE_VALUE * ("unexpected extra argument" in message))
    except (KeyboardInterrupt, click.Abort):
        return _INTERRUPTED
    except BrokenPipeError:
        return after_closed_pipe()
    except (PathsureError, OSError) as error:
        _complain(str(error))
    except MemoryError:
        _complain("there is not enough memory for this input")
    except Exception as error:
        if os.environ.get("PATHSURE_DEBUG"):
            raise
        _complain(f"internal error ({type(error).__name__}: {error}). PATHSURE_DEBUG=1 shows where.")
    finally:
        progress.listener = None
    return error_status


def _complain(message: str) -> None:
    from pathsure.show.words import printable

    print("pathsure:", printable(" ".join(message.split())), file=sys.stderr)


def _program(first_word: str) -> Group:
    program = Group(
        "What network measurements really say, with honest uncertainty. Start with: pathsure report FILE..."
    )
    click.version_option(package_name="pathsure", message="pathsure %(version)s", help="Show the version.")(program)
    for word in [first_word] if first_word in COMMANDS or first_word in GROUPS else [*COMMANDS, *GROUPS]:
        app = import_module(f"pathsure.cli.{COMMANDS.get(word, word)}").app
        program.add_command(app if word in GROUPS else app.commands[word], word)
    return program
