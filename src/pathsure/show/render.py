"""The output formats."""

from importlib import import_module

from pathsure.data.result import Result
from pathsure.errors import require_choice

# Each module has a `render(result)`, and is loaded only when its format is asked for.
RENDERERS = {"text": "as_text", "json": "as_json", "csv": "as_table", "prometheus": "as_prometheus", "html": "as_html"}
SUFFIXES = {".json": "json", ".csv": "csv", ".prom": "prometheus", ".html": "html", ".htm": "html"}


def render(result: Result, format: str) -> str:
    require_choice("format", format, RENDERERS)
    return str(import_module(f"pathsure.show.{RENDERERS[format]}").render(result))
