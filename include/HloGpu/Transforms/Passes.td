#ifndef HLOGPU_TRANSFORMS_PASSES
#define HLOGPU_TRANSFORMS_PASSES

include "HloGpu/Target/TargetOption.td"
include "HloGpu/Transforms/FusionPasses.td"
include "HloGpu/Transforms/HloPasses.td"
include "HloGpu/Transforms/LoopPasses.td"
include "HloGpu/Transforms/TilePasses.td"
include "mlir/Pass/PassBase.td"

def PinRounding : Pass<"hlogpu-pin-rounding", "mlir::gpu::GPUModuleOp"> {
  let summary = "Settles where floats are rounded, before LLVM can";
  let description = [{
    f16 and bf16 divisions and math functions are computed in f32 and rounded back at once. For
    division, remainder and square root, that is the correctly rounded narrow result. Additions,
    multiplications, comparisons and operations on the sign stay narrow, since GPUs do them on two
    elements at a time.

    Only a `math.fma` keeps `fastmath<contract>`, so LLVM fuses no product of its own accord.
  }];
  let dependentDialects = ["mlir::arith::ArithDialect"];
}

def ExpandMath : Pass<"hlogpu-expand-math", "mlir::gpu::GPUModuleOp"> {
  let summary = "Replaces math in GPU kernels by forms with fewer instructions";
  let description = [{
    Runs after `hlogpu-pin-rounding`. It gives `tanh`, `erf`, `1 / (1 + exp(x))` and, on 16-bit
    values, `exp` and `log` forms without branches, and lets a vector that is divided by one scalar
    share a reciprocal, still correctly rounded. Subnormals, infinities, NaN and the sign of zero
    are kept. Vectors of bytes become floats by two additions.

    The forms use only `arith`, `math`, `vector` and `scf`, so they serve every vendor and the
    simulator. `fastmath<afn>` marks the hardware's `exp2`, `log2` and reciprocal.
  }];
  let dependentDialects = ["mlir::arith::ArithDialect", "mlir::LLVM::LLVMDialect",
                           "mlir::math::MathDialect", "mlir::scf::SCFDialect",
                           "mlir::vector::VectorDialect"];
}

def PairIterations : Pass<"hlogpu-pair-iterations", "mlir::func::FuncOp"> {
  let summary = "Makes counted loops run their body twice per iteration";
  let description = [{
    A kernel cannot write over its input, so a loop's body ends by copying its new state back. With
    two copies of the body, the second writes where the first one read. This takes each innermost
    `scf.while` with a `hlogpu.trip_count` of at least 4, and runs an odd iteration before it. At
    the gpu level only launches are copied, not kernels.
  }];
}

def UnrollLayers : Pass<"hlogpu-unroll-layers", "mlir::func::FuncOp"> {
  let summary = "Replaces a loop over stacked weights by the launches of all its trips";
  let description = [{
    Needs the gpu level. It takes an `scf.while` with a `hlogpu.trip_count` and a `hlogpu.counter`,
    if its body is only launches and calls, and one launch reads the counter and an argument of the
    function that is larger than the cache. The counter becomes a constant in each trip. So it
    needs no kernel, and `hlogpu-overlap-launches` can tell which weights come next.
  }];
  let options = [TargetOption];
  let dependentDialects = ["mlir::arith::ArithDialect"];
}

def OverlapLaunches : Pass<"hlogpu-overlap-launches", "mlir::ModuleOp"> {
  let summary = "Lets kernels start, and fetch their weights, before the one ahead has ended";
  let description = [{
    Needs the gpu level, and does nothing before sm_90. A kernel that gains by starting early gets
    an `nvvm.griddepcontrol wait` ahead of its own work, and the runtime launches it so. If it
    mostly reads arguments that no step changes, as weights are, it starts its first loads of those
    before it waits. A kernel lets the next one start early only if that
    belongs to the same plan.
  }];
  let options = [TargetOption];
  let dependentDialects = ["mlir::NVVM::NVVMDialect"];
}

#endif // HLOGPU_TRANSFORMS_PASSES
