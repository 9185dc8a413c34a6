"""corpus.py FOLDER: every valid HLO file below it reads, and prints back to an equal module."""

import subprocess
import sys
from pathlib import Path

# XLA's parser takes these, but the shapes in them contradict each other.
INVALID = {
    "generate_hlo_test_checks_test_input.4.hlo": "operand 0 for 'foo.bar.baz.0' is f32[4]",
    "math_next_after.1.hlo": "parameter 0 is f32[], expected f8e5m2fnuz[]",
    "print_indexing_test.hlo": "body argument 1 is 'tensor<i32>', expected 'tensor<1024xi32>'",
    "rewrite_bf16_conv_to_onednn.1.hlo": "the result is 'tensor<4x4x5x5x32xbf16>'",
}


def run(*arguments: str | Path, text: str = "") -> subprocess.CompletedProcess[str]:
    return subprocess.run(["hlogpu-opt", *arguments], input=text, capture_output=True, text=True)


paths = sorted(Path(sys.argv[1]).rglob("*.hlo"))
assert paths
for path in paths:
    first = run(path)
    if path.name in INVALID:
        assert first.returncode == 1 and INVALID[path.name] in first.stderr, path
        continue
    second = run(text=run(path, "--emit=hlo-text").stdout)
    assert first.returncode == 0, first.stderr
    assert first.stdout == second.stdout, f"{path} changes when printed\n{second.stderr}"
