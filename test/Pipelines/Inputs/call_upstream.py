"""Calls `main` in a shared library, on memrefs of the sizes in the plan on the standard input."""

import ctypes
import json
import sys

import numpy as np

plan = json.load(sys.stdin)
tensors = plan["parameters"] + plan["results"]
buffers = [np.zeros(tensor["bytes"], np.uint8) for tensor in tensors]
# A descriptor has two pointers, an offset, the sizes and the strides. Only the pointers matter to
# a memref of a static shape.
descriptors = [
    np.array([x.ctypes.data] * 2 + [0] * (1 + 2 * len(tensor["dims"])), np.uint64)
    for x, tensor in zip(buffers, tensors, strict=True)
]
ctypes.CDLL(sys.argv[1])._mlir_ciface_main(*(ctypes.c_void_p(x.ctypes.data) for x in descriptors))
