"""Exports the models of torch_models.py with torch-mlir, as StableHLO and as linalg.

Each case is a folder with both programs, its flags, its inputs and PyTorch's results.
torch_routes.py runs them, and needs no PyTorch.
"""

import argparse
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch_mlir import fx
from torch_models import MODELS, Model

ROUTES = {"stablehlo": "stablehlo", "linalg": "linalg-on-tensors"}
MAX_BATCH = 64


def differentiate(model: Model) -> Model:
    """A module that takes the weights and the inputs, and gives the gradients of a loss."""
    module, inputs = model
    names, weights = zip(*module.named_parameters(), strict=True)

    def step(*arrays: torch.Tensor) -> Any:
        given = [x.detach().requires_grad_() for x in arrays[: len(names)]]
        output = torch.func.functional_call(
            module, dict(zip(names, given, strict=True)), arrays[len(names) :]
        )
        return torch.autograd.grad(output.sin().sum(), given)

    arrays = [*(x.detach() for x in weights), *inputs]
    # The fused attention of the CPU has a gradient that torch-mlir cannot export.
    with sdpa_kernel(SDPBackend.MATH), torch.backends.mkldnn.flags(enabled=False):
        return make_fx(step)(*arrays), arrays


def export(model: Model, folder: Path, is_dynamic: bool) -> None:
    module, inputs = model
    shapes = torch.export.ShapesCollection()
    batch = torch.export.Dim("batch", max=MAX_BATCH)
    for x in inputs * is_dynamic:
        shapes[x] = {0: batch}
    program = torch.export.export(module, tuple(inputs), dynamic_shapes=shapes)
    folder.mkdir(parents=True, exist_ok=True)
    for route, dialects in ROUTES.items():
        try:
            text = str(fx.export_and_import(program, output_type=dialects))
            (folder / f"{route}.mlir").write_text(text)
        except Exception as error:
            print(f"torch-mlir cannot export {folder.name} as {route}: {error!r:.300}")
    if is_dynamic:
        sizes = ("x".join(map(str, [f"<={MAX_BATCH}", *x.shape[1:]])) for x in inputs)
        (folder / "flags").write_text(f"--shapes={','.join(sizes)}\n")
        inputs = [x[1:] for x in inputs]
    results = torch.utils._pytree.tree_leaves(module(*inputs))
    for prefix, arrays in ("input", inputs), ("result", results):
        np.savez(folder / f"{prefix}s", *(x.detach().numpy() for x in arrays))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(MODELS))
    parser.add_argument("--width", type=int, default=16, help="a multiple of 16")
    flags = parser.parse_args()
    for name in flags.names:
        torch.manual_seed(0)
        module, inputs = MODELS[name](flags.width)
        model = module.eval(), [x.clone() for x in inputs]
        export(model, flags.folder / name, is_dynamic=list(MODELS).index(name) % 5 == 0)
        if module(*inputs).is_floating_point():
            export(differentiate(model), flags.folder / f"{name}_backward", is_dynamic=False)
        sys.stdout.flush()


if __name__ == "__main__":
    main()
