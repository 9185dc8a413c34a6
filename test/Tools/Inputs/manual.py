"""manual.py PAGE...: runs the `console` blocks, and the tools' commands on examples in `sh` blocks.

The lines shown under a command must occur in its output, in order. Spaces do not count, and `...`
stands for anything.
"""

import re
import subprocess
import sys
from pathlib import Path


def check(command: str, shown: list[str]) -> None:
    done = subprocess.run(
        command, shell=True, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}"
    printed = ("".join(line.split()) for line in done.stdout.splitlines())
    for line in shown:
        pattern = ".*".join(map(re.escape, "".join(line.split()).split("...")))
        assert any(re.fullmatch(pattern, each) for each in printed), f"{command}\nlacks {line}"


count = 0
for page in sys.argv[1:]:
    text = Path(page).read_text().replace("\\\n", "")
    for test in re.findall(r"(?ms)^```mlir\n(// RUN: .*?)^```", text):
        Path("test.mlir").write_text(test)
        check(test.splitlines()[0].removeprefix("// RUN: ").replace("%s", "test.mlir"), [])
    for kind, block in re.findall(r"(?ms)^```(console|sh)\n(.*?)^```", text):
        sessions = re.split(r"(?m)^\$ ", block)[1:]
        if kind == "sh":
            sessions = re.findall(r"(?m)^\S*hlogpu-\w+ examples/.*", block)
        for session in sessions:
            command, *shown = session.splitlines()
            check(command, shown)
            count += 1
assert count > 10
