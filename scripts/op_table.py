"""Prints the table of ops and types, from `llvm-tblgen --dump-json` of HloOps.td on the input."""

import json
import re
import sys
from pathlib import Path
from typing import Any

KINDS = {"Pred": 1, "Signed": 2, "Unsigned": 4, "Float": 8, "Complex": 16}
records: dict[str, Any] = json.load(sys.stdin)


def get_kinds(record: dict[str, Any]) -> int:
    """The kinds of element that a type constraint lets through."""
    if "baseType" in record:
        return get_kinds(records[record["baseType"]["def"]])
    if "constraint" in record:
        return get_kinds(records[record["constraint"]["def"]])
    if "predicate" in record:
        return get_kinds(records[record["predicate"]["def"]]) if record["predicate"] else 0
    if "children" in record:
        return max(get_kinds(records[child["def"]]) for child in record["children"])
    test = record.get("predExpr", "")
    listed = re.search(r"isTensorOf\(\$_self, ([\d |]+)\)", test)
    if listed:
        return sum(map(int, listed[1].split("|")))
    return sum(KINDS.values()) if "isValueType" in test else 0


def print_types() -> None:
    source = (Path(__file__).parents[1] / "lib/Runtime/Tensor.cpp").read_text()
    types = re.findall(r'\{"(\w+)", (\w+), \d+\}', source)
    print("| Kind | Element types |\n|---|---|")
    for kind in KINDS:
        print(f"| {kind.lower()} | {', '.join(f'`{name}`' for name, of in types if of == kind)} |")


def print_ops() -> None:
    print(f"| Op | {' | '.join(KINDS).lower()} | Meaning |\n|---|{':-:|' * len(KINDS)}---|")
    for op in sorted(map(records.__getitem__, records["!instanceof"]["Hlo_Op"]), key=get_name):
        kinds = 0
        for constraint, _ in op["arguments"]["args"] or op["results"]["args"]:
            kinds |= get_kinds(records[constraint["def"]])
        kinds = kinds or sum(
            get_kinds(records[result["def"]]) for result, _ in op["results"]["args"]
        )
        marks = " | ".join("x" * bool(kinds & bit) for bit in KINDS.values())
        print(f"| `{get_name(op)}` | {marks} | {op['summary']} |")


def get_name(op: dict[str, Any]) -> str:
    return str(op["opName"])


print(
    "# Ops and types\n\n"
    "A mark says that some operand of the op may have element types of that kind.\n"
    "[hlo.md](hlo.md) has each operand's rule, and [limits.md](../limits.md) the exceptions.\n"
)
print_types()
print()
print_ops()
