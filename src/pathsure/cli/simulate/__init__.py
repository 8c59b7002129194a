"""`pathsure simulate`: each module of this package adds its models."""

import pkgutil
from importlib import import_module

import typer

app = typer.Typer(help="Write data with a known truth, and print that truth.")

for module in pkgutil.iter_modules(__path__):
    app.add_typer(import_module(f"{__name__}.{module.name}").app)
