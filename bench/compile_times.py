"""Compiles and loads programs one after the other, first with HloGpu and then with XLA."""

import argparse
import os
import time
from pathlib import Path

import hlogpu
from run import row_major
from xla_peer import XlaProgram, warm_up


def time_ours(text: str) -> float:
    start = time.perf_counter()
    hlogpu.compile(text)._load(0)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, nargs="+", help=".hlo files")
    parser.add_argument("--no-xla", dest="xla", action="store_false")
    options = parser.parse_args()
    os.environ["HLOGPU_CACHE_DIR"] = ""
    texts = {path.stem: row_major(path.read_text()) for path in options.programs}

    # Starting the device is no part of compiling. This executable keeps it started.
    first = hlogpu.compile("ENTRY e { x = f32[] parameter(0) ROOT y = f32[] negate(x) }")
    first(1.0)
    sides = {"Ours": [time_ours(text) for text in texts.values()]}
    if options.xla:
        warm_up()
        sides["XLA"] = [XlaProgram(text).compile_s for text in texts.values()]

    print("| Program, s |", " | ".join(sides), "|\n|---|" + "--:|" * len(sides))
    rows = *zip(texts, *sides.values(), strict=True), ("**all**", *map(sum, sides.values()))
    for name, *times in rows:
        print(f"| {name} |", *(f"{seconds:.2f} |" for seconds in times))


if __name__ == "__main__":
    main()
