"""Compiling, saving and loading, `opt`, and the tools."""

import json
import pickle
import re
import resource
import signal
import subprocess
import sys
import threading
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import hlogpu
import numpy as np
import pytest
from common import ADD, ROOT, on_mock_driver, start_python, unary

X = np.arange(6, dtype=np.float32).reshape(2, 3)


def test_text_and_paths(tmp_path: Path) -> None:
    path = tmp_path / "an add.hlo"
    path.write_text(ADD)
    for program in (ADD, ADD.encode(), path, str(path), hlogpu.opt(ADD)):
        np.testing.assert_array_equal(hlogpu.compile(program)(X, X), 2 * X)
    with pytest.raises(FileNotFoundError):
        hlogpu.compile("absent.hlo")
    with pytest.raises(hlogpu.CompileError, match="<text>:1"):
        hlogpu.compile("HloModule broken")


def test_names_of_devices() -> None:
    assert hlogpu.compile(ADD, target="cpu").target == "host"
    if hlogpu.compile(ADD).target == "host":
        with pytest.raises(hlogpu.Error, match="no NVIDIA GPU"):
            hlogpu.compile(ADD, target="cuda")
    else:
        assert hlogpu.compile(ADD, target="cuda").target.startswith("sm_")


def test_signature() -> None:
    add = hlogpu.compile(ADD, target="host")
    assert repr(add).endswith("(f32[2,3], f32[2,3]) -> (f32[2,3]) for host>")
    assert [(p.name, p.element_type, p.shape) for p in add.parameters] == [
        ("x", "f32", (2, 3)),
        ("y", "f32", (2, 3)),
    ]


def test_levels() -> None:
    add = hlogpu.compile(ADD, target="sm_80", ftz=True)
    marks = {
        "hlo": "hlo.add",
        "linalg": "linalg.generic",
        "scf": "scf.forall",
        "gpu": "gpu.func",
        "llvm": "llvm.func",
        "ptx": ".ftz.f32",
    }
    for level, mark in marks.items():
        assert mark in add.ir(level)
    assert json.loads(add.ir("plan"))["target"] == "sm_80"
    with pytest.raises(hlogpu.CompileError, match="unknown stage 'wasm'"):
        add.ir("wasm")


def test_save_and_load(tmp_path: Path) -> None:
    add, path = hlogpu.compile(ADD), tmp_path / "add.exe"
    add.save(path)
    for loaded in (hlogpu.load(path), pickle.loads(pickle.dumps(add))):
        np.testing.assert_array_equal(loaded(X, X), 2 * X)
    with pytest.raises(hlogpu.Error, match="only machine code"):
        hlogpu.load(path).ir("hlo")
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(hlogpu.Error, match=r"add\.exe: the executable is"):
        hlogpu.load(path)


def test_failed_save_keeps_the_old_file(tmp_path: Path) -> None:
    add, path = hlogpu.compile(ADD), tmp_path / "100%.exe"
    path.write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(OSError, match=r"too large: .*100%\.exe"):
            add.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
    with pytest.raises(FileNotFoundError):
        add.save(tmp_path / "absent/add.exe")


def test_save_keeps_links_and_permissions(tmp_path: Path) -> None:
    path, link = tmp_path / ("long" * 63), tmp_path / "link"
    path.write_text("old")
    path.chmod(0o660)
    link.symlink_to(path)
    hlogpu.compile(ADD).save(link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o660
    np.testing.assert_array_equal(hlogpu.load(path)(X, X), 2 * X)


def test_diagnostics(tmp_path: Path) -> None:
    path = tmp_path / "bad.hlo"
    path.write_bytes(ADD.replace("add(x, y)", "add(x, z) // \xff").encode("latin-1"))
    with pytest.raises(hlogpu.CompileError, match=r"bad\.hlo:5:\d+: error: .*'z'"):
        hlogpu.compile(path)
    with pytest.raises(hlogpu.CompileError, match="unknown target 'sm_1'"):
        hlogpu.compile(ADD, target="sm_1")
    with pytest.raises(hlogpu.CompileError, match="speed"):
        hlogpu.compile(ADD, speed=11)
    with pytest.raises(hlogpu.CompileError, match="invalid value"):
        hlogpu.compile(ADD, cpu="x ftz=true")
    with pytest.raises(hlogpu.Error, match="no AMD GPU"):
        hlogpu.compile(ADD, target="gfx942")(X, X)


def test_opt() -> None:
    twice = ADD.replace("ROOT sum", "dead = f32[2,3] add(x, y)\n ROOT sum")
    assert hlogpu.opt(twice).count("hlo.add") == 2
    for pipeline in ("cse", "builtin.module(func.func(cse))", "canonicalize,hlo-simplify", ["cse"]):
        assert hlogpu.opt(twice, pipeline).count("hlo.add") == 1
    assert "llvm.func" in hlogpu.opt(ADD, "hlogpu-pipeline{target=sm_80}")
    with pytest.raises(hlogpu.CompileError, match="'no-such-pass' does not refer"):
        hlogpu.opt(ADD, "no-such-pass")


def test_threads() -> None:
    shared = hlogpu.compile(ADD)

    def work(size: int) -> None:
        own, x = hlogpu.compile(unary("negate", f"s32[{size}]")), np.arange(size, dtype=np.int32)
        for _ in range(100):
            np.testing.assert_array_equal(own(x), -x)
            np.testing.assert_array_equal(shared(X, X * size), X + X * size)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(1, 5)))


@pytest.mark.parametrize("action", ["run", "opt"])
def test_gil_is_released(action: str) -> None:
    """Python is told never to switch threads, so the other one runs only if the call lets it."""
    add, gate, seen = hlogpu.compile(ADD), threading.Lock(), threading.Event()
    work = {"run": lambda: add(X, X), "opt": lambda: hlogpu.opt(ADD)}[action]
    work()

    def watch() -> None:
        with gate:
            seen.set()

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        with gate:
            threading.Thread(target=watch).start()
        assert any(work() is not None and seen.is_set() for _ in range(1_000_000))
    finally:
        sys.setswitchinterval(interval)


def test_extension_fits_into_any_process() -> None:
    """Other packages may have used up the static thread-local storage, or have their own LLVM."""
    command = ["readelf", "--dynamic", "--dyn-syms", "--wide", hlogpu._core.__file__]
    listing = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert "PyInit__core" in listing
    assert not re.search("STATIC_TLS|_ZN4llvm|LLVM", listing)


def test_signals_stay_with_python() -> None:
    received = []
    earlier = signal.signal(signal.SIGUSR1, lambda number, _: received.append(number))
    hlogpu.compile(unary("negate", "s8[77]"))
    signal.raise_signal(signal.SIGUSR1)
    signal.signal(signal.SIGUSR1, earlier)
    assert received == [signal.SIGUSR1]


@pytest.mark.parametrize(
    ("tool", "flags", "expected"),
    [("hlogpu-opt", "--emit=ptx", ".entry"), ("hlogpu-run", "--check", "check passed")],
)
def test_tools(tool: str, flags: str, expected: str) -> None:
    entry = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["scripts"][tool]
    code = f"import pkgutil, sys; sys.exit(pkgutil.resolve_name({entry!r})())"
    with start_python(code, "-", flags, stdin=subprocess.PIPE) as process:
        assert expected in process.communicate(ADD)[0]
    assert process.returncode == 0


def test_examples_of_the_manual(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    assert examples
    monkeypatch.chdir(tmp_path)
    exec("\n".join(examples), {})


def test_library_that_declines_a_call() -> None:
    """On the mock driver, whose cuBLASLt has no kernel for bf16, and whose kernels do nothing."""
    code = """
import hlogpu, ml_dtypes, numpy, sys, warnings
product = hlogpu.compile(sys.argv[1])
print("Matmul" in product.ir("plan"))
with warnings.catch_warnings(record=True) as caught:
    product(*numpy.zeros((2, 256, 256), ml_dtypes.bfloat16))
print("Matmul" in product.ir("plan"), *(warning.message for warning in caught))
"""
    with start_python(code, ROOT / "test/Libraries/plan.hlo", env=on_mock_driver()) as process:
        output = process.communicate()[0]
    assert re.fullmatch(r"True\nFalse .*; compiling again without hlo-call-matmul\n", output)
