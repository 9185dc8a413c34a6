"""Writes programs that are too deep or too wide for one kernel into a folder."""

import sys
from pathlib import Path


def write(name: str, lines: list[str]) -> None:
    body = "\n".join(lines)
    Path(sys.argv[1], f"{name}.hlo").write_text(f"HloModule {name}\nENTRY e {{\n{body}\n}}\n")


shapes = [(6, 10, 15), (15, 4, 15), (9, 20, 5)]
moves = ["v0 = s32[6,10,15] parameter(0)"]
for i in range(150):
    a, b, c = shapes[i % 3]
    moves.append(f"t{i} = s32[{c},{a},{b}] transpose(v{i}), dimensions={{2,0,1}}")
    moves.append(f"v{i + 1} = s32{list(shapes[(i + 1) % 3])} reshape(t{i})")
write("moves", moves)

stencils = ["v0 = s32[400] parameter(0)"]
for i in range(60):
    size = 399 - i
    stencils.append(f"a{i} = s32[{size}] slice(v{i}), slice={{[0:{size}]}}")
    stencils.append(f"b{i} = s32[{size}] slice(v{i}), slice={{[1:{size + 1}]}}")
    stencils.append(f"v{i + 1} = s32[{size}] add(a{i}, b{i})")
write("stencils", stencils)

rows = [f"p{i}" for i in range(500)]
stack = [f"{row} = f32[1,5] parameter({i})" for i, row in enumerate(rows)]
write("stack", [*stack, f"c = f32[500,5] concatenate({', '.join(rows)}), dimensions={{0}}"])
