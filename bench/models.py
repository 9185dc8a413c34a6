"""Checks and times the whole models of XLA's benchmarks beside XLA, on sound inputs."""

import re
import sys
from pathlib import Path

import numpy as np
import run
import sound
from compare import Array

COLUMNS = {
    key: title for key, title in run.COLUMNS.items() if key not in ("compile_s", "check")
} | {
    "xla_arena_bytes": "XLA's scratch, bytes",
    "arena_bytes": "Our scratch",
    "xla_compile_s": "XLA's compile, s",
    "compile_s": "Our compile",
    "check": "Check",
}

# The stages of Tsitouras' 5(4) Runge-Kutta method.
TSIT5 = [
    [],
    [0.161],
    [-0.008480655, 0.335480655],
    [2.897153057, -6.359448490, 4.362295433],
    [5.325864828, -11.748883564, 7.495539343, -0.092495066],
    [5.861455443, -12.920969318, 8.159367899, -0.071584973, -0.028269050],
    [0.096460767, 0.01, 0.479889650, 1.379008574, -3.290069515, 2.324710524],
]

# Each model, and by their shapes the constants that its dump leaves out.
MODELS: dict[str, dict[str, Array]] = {
    "bench_mass_matrix_35": {},
    "diffrax.b380012920": {
        "f32[7,7]": np.array([np.pad(row, (0, 7 - len(row))) for row in TSIT5]),
        # The times at which the steps end.
        "f32[10000]": np.linspace(0, 20, 10000),
    },
    # The pairs of six features that interact.
    "dlrm_keras_jax_f32_train_step": {"s32[15]": np.flatnonzero(np.tri(6, k=-1))},
    "gemma3_1b_flax_call": {},
    "resnet50_keras_jax_f32": {},
}


def read_model(folder: Path, name: str) -> str:
    def fill(found: re.Match[str]) -> str:
        values = str(MODELS[name][found[1]].tolist()).replace("[", "{").replace("]", "}")
        return f"{found[1]} constant({values})"

    text = run.row_major((folder / f"{name}.hlo").read_text())
    return re.sub(r"(\S+) constant\(\{\.\.\.\}\)", fill, text)


def main() -> int:
    parser = run.make_parser(__doc__)
    parser.add_argument("folder", type=Path, help="holds the models' .hlo files")
    parser.add_argument("filter", nargs="?", default="", help="a regular expression for names")
    parser.set_defaults(jobs=1)
    options = parser.parse_intermixed_args()
    names = [name for name in MODELS if re.search(options.filter, name)]
    programs = {f"models/{name}": read_model(options.folder, name) for name in names}
    return run.benchmark(programs, options, sound.draw, COLUMNS)


if __name__ == "__main__":
    sys.exit(main())
