"""Compiles XLA's HLO to kernels for GPUs and CPUs. `hlogpu.jax.jit` does so for a JAX function."""

import importlib
from typing import TYPE_CHECKING

from . import _core
from ._core import Tensor
from ._errors import CompileError, CompileWarning, Error
from ._executable import Executable, compile, load
from ._source import opt

__all__ = [
    "CompileError",
    "CompileWarning",
    "Error",
    "Executable",
    "Tensor",
    "compile",
    "load",
    "opt",
]
__version__ = _core.version

if TYPE_CHECKING:
    from . import jax as jax
else:

    def __getattr__(name: str) -> object:
        # JAX is optional, and slow to import.
        if name == "jax":
            return importlib.import_module(".jax", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
