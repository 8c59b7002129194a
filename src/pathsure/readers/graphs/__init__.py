"""Rows of the reader table."""

from pathsure.readers.format import Format

FORMATS: tuple[Format, ...] = ()
