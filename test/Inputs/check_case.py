"""check_case.py CASE.hlo COMMAND...: runs a case whose comments give inputs and exact results."""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

case, *command = sys.argv[1:]
text = Path(case).read_text()
with tempfile.TemporaryDirectory() as scratch:
    for index, (dtype, values) in enumerate(re.findall(r"// input (\w+): (.*)", text)):
        np.save(f"{scratch}/in{index}.npy", np.array(json.loads(values), dtype))
        command.append(f"--input={scratch}/in{index}.npy")
    subprocess.run([*command, case, f"--output={scratch}/out"], check=True)
    results = sorted(Path(scratch, "out").iterdir(), key=lambda path: int(path.stem))
    for path, values in zip(results, re.findall(r"// expect: (.*)", text), strict=True):
        got, want = np.load(path), np.array(json.loads(values))
        np.testing.assert_equal(got.shape, want.shape)
        np.testing.assert_array_equal(got, want)
        np.testing.assert_array_equal(np.signbit(got)[want == 0], np.signbit(want)[want == 0])
