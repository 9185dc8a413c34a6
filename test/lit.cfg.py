"""The lit suite. docs/testing.md lists its substitutions and features."""

import os
import shutil
import subprocess
from pathlib import Path

import lit.formats

config.name = "HloGpu"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".hlo", ".test"]
config.excludes = ["Inputs", "unit"]
config.test_source_root = f"{config.source_dir}/test"
config.test_exec_root = f"{config.build_dir}/test"

helpers = f"{config.test_source_root}/Inputs"
folders = [f"{config.build_dir}/bin", helpers, config.llvm_tools_dir, f"{config.cuda_dir}/bin"]
path = os.pathsep.join([*folders, os.environ["PATH"]])
config.environment["PATH"] = path
config.environment["PYTHONDONTWRITEBYTECODE"] = "1"
for name in ("HOME", "CUDA_HOME", "CUDA_VISIBLE_DEVICES"):
    if name in os.environ:
        config.environment[name] = os.environ[name]

config.substitutions += [
    ("%check-case", f"%python {helpers}/check_case.py %s"),
    ("%python", config.python),
    ("%root", config.source_dir),
    ("%build", config.build_dir),
    ("%corpus", config.corpus_dir),
]

features = {
    "gpu": Path("/dev/nvidiactl").exists(),
    "ptxas": shutil.which("ptxas", path=path),
    "corpus": Path(config.corpus_dir).is_dir(),
    "jax": subprocess.run([config.python, "-c", "import jaxlib"], capture_output=True).returncode
    == 0,
    "sanitizers": "-fsanitize" in config.flags,
}
config.available_features.update(name for name, present in features.items() if present)
