"""Runs clang-tidy on the sources of a built folder, skipping those that passed unchanged before."""

import argparse
import functools
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "hlogpu-tidy"
TIDY = "clang-tidy-22"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


@functools.cache
def digest(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def files_read(build: Path) -> dict[Path, list[Path]]:
    """For each source compiled, the files of this project that it read, itself included."""
    sources = {}
    for record in output_of("ninja", "-C", build, "-t", "deps").split("\n\n"):
        names = [line.strip() for line in record.splitlines()[1:]]
        paths = [(build / name).resolve() for name in names if not name.startswith("/usr/")]
        sources.update({path: paths for path in paths if path.suffix == ".cpp"})
    return sources


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("filters", nargs="*", help="only sources whose path contains one of these")
    options = parser.parse_args()
    build = options.build.resolve()
    setup = output_of(TIDY, "--version").encode() + digest(ROOT / ".clang-tidy")
    CACHE.mkdir(parents=True, exist_ok=True)
    output_of("ninja", "-C", build, "TidyScope")
    inputs = files_read(build)
    tidy = [TIDY, "--quiet", f"-p={build}", f"--load={build}/lib/libTidyScope.so"]

    def passes(entry: dict[str, str]) -> bool:
        key = hashlib.sha256(setup + entry["command"].replace(str(ROOT), "").encode())
        for path in inputs[Path(entry["file"]).resolve()]:
            key.update(digest(path))
        stamp = CACHE / key.hexdigest()
        if not stamp.exists():
            done = subprocess.run([*tidy, entry["file"]], capture_output=True, text=True)
            if done.returncode:
                print(done.stdout or done.stderr, flush=True)
                return False
            stamp.touch()
        return True

    # The build also compiles the sources of nanobind, which Git ignores.
    ours = output_of("git", "-C", ROOT, "ls-files", "--cached", "--others", "--exclude-standard")
    sources = {ROOT / name for name in ours.splitlines()} & inputs.keys()
    entries = [
        entry
        for entry in json.loads((build / "compile_commands.json").read_text())
        if Path(entry["file"]).resolve() in sources
        and any(part in entry["file"] for part in options.filters or [""])
    ]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = list(pool.map(passes, entries)).count(False)
    print(f"clang-tidy: {len(entries) - failures} files pass, {failures} fail")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
