"""Programs whose parameters have unknown sizes, which the arrays of each call give."""

import threading
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from ._errors import CompileError

Shapes = tuple[tuple[int, ...], ...]
Compiled = TypeVar("Compiled")

#: So many sets of sizes get code of their own, which is the fastest. Later ones share bounds.
MAX_EXACT = 3


def _round_up(size: int) -> int:
    return max(2, 1 << (size - 1).bit_length())


class BySizes(Generic[Compiled]):
    """Finds or compiles the code for some arrays. `build` takes the option `shapes`."""

    def __init__(self, build: Callable[[str], Compiled]) -> None:
        self._build, self._turn = build, threading.Lock()
        self._exact: dict[Shapes, Compiled] = {}
        self._bounded: dict[str, Compiled | None] = {}
        #: The largest size so far of each dimension that has varied, by parameter and dimension.
        self._bounds: dict[tuple[int, int], int] = {}

    def find(self, arrays: Sequence[Any]) -> Compiled:
        shapes = tuple(tuple(getattr(array, "shape", ())) for array in arrays)
        with self._turn:
            if shapes not in self._exact:
                if len(self._exact) >= MAX_EXACT and (shared := self._find_bounded(shapes)):
                    return shared
                self._exact[shapes] = self._build(",".join("x".join(map(str, x)) for x in shapes))
            return self._exact[shapes]

    def _find_bounded(self, shapes: Shapes) -> Compiled | None:
        """Nothing if an op cannot have these bounds, or if they break the program's constraints."""
        for seen in *self._exact, shapes:
            for number, (old, new) in enumerate(zip(seen, shapes, strict=False)):
                for dim, (before, now) in enumerate(zip(old, new, strict=False)):
                    if before != now or (number, dim) in self._bounds:
                        self._bounds[number, dim] = max(
                            self._bounds.get((number, dim), 0), _round_up(now)
                        )

        def describe(number: int, dim: int, size: int) -> str:
            return f"<={self._bounds[number, dim]}" if (number, dim) in self._bounds else str(size)

        text = ",".join(
            "x".join(describe(number, *x) for x in enumerate(shape))
            for number, shape in enumerate(shapes)
        )
        if text not in self._bounded:
            try:
                self._bounded[text] = self._build(text)
            except CompileError:
                self._bounded[text] = None
        return self._bounded[text]
