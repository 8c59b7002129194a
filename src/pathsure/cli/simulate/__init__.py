"""`pathsure simulate`: each module of this package adds its models."""

import pkgutil
from importlib import import_module

from pathsure.cli.parameters import Group

app = Group("Write data with a known truth, and print that truth.")

for module in pkgutil.iter_modules(__path__):
    app.commands.update(import_module(f"{__name__}.{module.name}").app.commands)
