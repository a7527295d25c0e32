"""The families of cases, by name."""

import importlib
import pkgutil

from conformance import cases
from conformance.recorder import Recorder

NAMES = sorted(module.name for module in pkgutil.iter_modules(cases.__path__))


def record(family, seed):
    """Returns a Recorder that holds the family's cases."""
    recorder = Recorder(family, seed)
    importlib.import_module(f"conformance.cases.{family}").record(recorder)
    return recorder
