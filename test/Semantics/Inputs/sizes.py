"""sizes.py TYPE N COMMAND...: programs on N by N arrays that never leave the device.

Barriers put each array in memory, and a formula says what each element must be.
"""

import sys

import numpy as np
from harness import run_text

dtype, n = sys.argv.pop(1), int(sys.argv.pop(1))
square = f"[{n},{n}]"


def number(value: int, dims: str = square) -> str:
    return f"s64{dims} broadcast(s64[] constant({value}))"


def formula(row: str, column: str, dims: str = square) -> str:
    """The flat place modulo a prime, so no offset that wraps at a power of two gives the same."""
    place = f"s64{dims} add(s64{dims} multiply({row}, {number(n, dims)}), {column})"
    return f"{dtype}{dims} convert(s64{dims} remainder({place}, {number(127, dims)}))"


line = f"[{n}]"
# Each op, and what it must give.
CASES = {
    "doubled": (square, "add(x, x)", f"{dtype}{square} add(values, values)"),
    "turned": (square, "transpose(x), dimensions={1,0}", formula("j", "i")),
    "rows": (line, "reduce(x, zero), dimensions={1}, to_apply=sum", "row_sums"),
    "columns": (line, "reduce(x, zero), dimensions={0}, to_apply=sum", "column_sums"),
    "gathered": (
        square,
        "gather(x, back), offset_dims={1}, collapsed_slice_dims={0}, start_index_map={0}, "
        f"index_vector_dim=1, slice_sizes={{1,{n}}}",
        formula(f"s64{square} subtract({number(n - 1)}, i)", "j"),
    ),
    "picked": (
        line,
        "gather(flat, diagonal), offset_dims={}, collapsed_slice_dims={0}, start_index_map={0}, "
        "index_vector_dim=1, slice_sizes={1}",
        formula("k", "k", line),
    ),
}
body = "\n".join(
    f"""
    {name} = {dtype}{dims} {op}
    {name}_wrong = pred{dims} compare({dtype}{dims} opt-barrier({name}), {wanted}), direction=NE
    {name}_any = pred[] reduce({name}_wrong, no), dimensions={{{"0,1" if dims == square else 0}}},
        to_apply=either"""
    for name, (dims, op, wanted) in CASES.items()
)
program = f"""
    sum {{ ROOT r = {dtype}[] add({dtype}[] parameter(0), {dtype}[] parameter(1)) }}
    either {{ ROOT r = pred[] or(pred[] parameter(0), pred[] parameter(1)) }}
    ENTRY main {{
      row_sums = {dtype}{line} convert(s64{line} parameter(0))
      column_sums = {dtype}{line} convert(s64{line} parameter(1))
      i = s64{square} iota(), iota_dimension=0
      j = s64{square} iota(), iota_dimension=1
      k = s64{line} iota(), iota_dimension=0
      zero = {dtype}[] constant(0)
      no = pred[] constant(false)
      values = copy({formula("i", "j")})
      x = opt-barrier(values)
      flat = {dtype}[{n * n}] reshape(x)
      back = opt-barrier(s64{line} subtract({number(n - 1, line)}, k))
      diagonal = opt-barrier(s64{line} multiply(k, {number(n + 1, line)}))
      {body}
      ROOT all = tuple({", ".join(f"{name}_any" for name in CASES)})
    }}"""

steps, residues = np.arange(n), np.arange(127)[:, None]
row_sums = ((residues + steps) % 127).sum(1)[steps * n % 127]
column_sums = ((residues + steps * n) % 127).sum(1)[steps % 127]
wrong = run_text(program, "hlo", [bool] * len(CASES), row_sums, column_sums)
assert not any(wrong), dict(zip(CASES, wrong, strict=True))
