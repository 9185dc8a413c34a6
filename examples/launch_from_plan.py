"""Launches a program from its PTX and its plan, with NVIDIA's driver and nothing of HloGpu's.

    hlogpu-opt examples/softmax.hlo --emit=ptx -o softmax.ptx
    hlogpu-opt examples/softmax.hlo --emit=plan -o softmax.json
    python3 examples/launch_from_plan.py softmax.ptx softmax.json OUT_DIR PARAMETER.bin...

The parameters, and the results OUT_DIR/0.bin, ..., are the raw bytes of their buffers.
"""

import ctypes
import json
import sys
from ctypes import byref, c_size_t, c_uint, c_void_p
from pathlib import Path
from typing import Any

COOPERATIVE, CLUSTER_DIMENSION, PROCESSOR_COUNT = 2, 4, 16
DYNAMIC_SHARED_BYTES = 8


class LaunchConfig(ctypes.Structure):
    """CUlaunchConfig: the grid, the block and the dynamic shared memory; a stream; attributes."""

    _fields_ = (("sizes", c_uint * 7), ("stream", c_void_p), ("list", c_void_p), ("count", c_uint))


def call(name: str, *arguments: Any) -> None:
    if status := getattr(ctypes.CDLL("libcuda.so.1"), name)(*arguments):
        sys.exit(f"{name} failed with CUDA error {status}")


def create(name: str, *arguments: Any) -> c_void_p:
    handle = c_void_p()
    call(name, byref(handle), *arguments)
    return handle


def upload(data: bytes) -> int:
    address = create("cuMemAlloc_v2", c_size_t(len(data) + 1))
    call("cuMemcpyAsync", address, data, c_size_t(len(data)), None)
    return address.value or 0


def download(address: c_void_p, size: int) -> bytes:
    data = ctypes.create_string_buffer(size)
    call("cuMemcpyAsync", data, address, c_size_t(size), None)
    call("cuStreamSynchronize", None)
    return data.raw


class Program:
    def __init__(self, ptx: bytes, plan: Any, inputs: list[bytes]) -> None:
        self.plan = plan
        self.module = create("cuModuleLoadData", ptx)
        parameters = [upload(data) for data in inputs]
        constants = [(bytes(each["data"]), each["bytes"]) for each in plan["constants"]]
        self.spaces = {
            "Parameter": parameters,
            "Result": [
                parameters[result["aliased_parameter"]]
                if result["aliased_parameter"] >= 0
                else upload(bytes(result["bytes"]))
                for result in plan["results"]
            ],
            "Constant": [upload(data * (size // max(len(data), 1))) for data, size in constants],
            "Arena": [upload(bytes(plan["arena_bytes"]))],
            "Counters": [upload(bytes(plan["counter_bytes"]))],
        }

    def locate(self, index: int) -> tuple[c_void_p, int]:
        buffer = self.plan["buffers"][index]
        start = self.spaces[buffer["space"]][buffer["index"]]
        return c_void_p(start + buffer["offset"]), buffer["bytes"]

    def read(self, index: int) -> int:
        return int.from_bytes(download(*self.locate(index)), "little")

    def launch(self, step: Any) -> None:
        kernel = self.plan["kernels"][step["kernel"]]
        function = create("cuModuleGetFunction", self.module, kernel["symbol"].encode())
        addresses = [self.locate(index)[0] for index in step["arguments"]]
        arguments = (c_void_p * len(addresses))(*map(ctypes.addressof, addresses))
        attribute = (c_uint * 18)(CLUSTER_DIMENSION, 0, step["cluster"], 1, 1)
        blocks, threads = step["grid_x"], kernel["threads"]
        shared = kernel["shared_bytes"]
        if shared:
            call("cuFuncSetAttribute", function, DYNAMIC_SHARED_BYTES, shared)
        if step["cooperative"]:
            attribute = (c_uint * 18)(COOPERATIVE, 0, 1)
            each = create("cuOccupancyMaxActiveBlocksPerMultiprocessor", function, threads, None)
            processors = create("cuDeviceGetAttribute", PROCESSOR_COUNT, 0)
            blocks = min(blocks, (each.value or 0) * (processors.value or 0))
        sizes = (blocks, step["grid_y"], 1, threads, 1, 1, shared)
        count = step["cooperative"] or step["cluster"] > 1
        config = LaunchConfig(sizes, None, ctypes.addressof(attribute), count)
        call("cuLaunchKernelEx", byref(config), function, arguments, None)

    def run(self, steps: list[Any]) -> None:
        for kind, step in ((each["action_type"], each["action"]) for each in steps):
            if kind == "Launch":
                self.launch(step)
            elif kind == "Copy":
                source, size = self.locate(step["source"])
                call("cuMemcpyAsync", self.locate(step["target"])[0], source, c_size_t(size), None)
            elif kind == "While":
                self.run(step["condition"])
                while self.read(step["predicate"]):
                    self.run(step["body"] + step["condition"])
            elif kind != "Branch":
                sys.exit(f"this example runs only generated kernels, not a {kind}")
            else:
                value, last = self.read(step["selector"]), len(step["cases"]) - 1
                is_predicate = self.locate(step["selector"])[1] == 1
                self.run(step["cases"][value == 0 if is_predicate else min(value, last)]["steps"])


def main() -> None:
    ptx, plan_file, folder, *inputs = map(Path, sys.argv[1:])
    plan = json.loads(plan_file.read_text())
    call("cuInit", 0)
    call("cuCtxPushCurrent_v2", create("cuDevicePrimaryCtxRetain", 0))
    program = Program(ptx.read_bytes(), plan, [path.read_bytes() for path in inputs])
    program.run(plan["steps"])
    for assertion in plan["assertions"]:
        if not program.read(assertion["predicate"]):
            sys.exit(f"{assertion['source']}: error: {assertion['message']}")
    folder.mkdir(exist_ok=True)
    for index, result in enumerate(plan["results"]):
        address = c_void_p(program.spaces["Result"][index])
        (folder / f"{index}.bin").write_bytes(download(address, result["bytes"]))


if __name__ == "__main__":
    main()
