#ifndef HLOGPU_TRANSFORMS_PASSES
#define HLOGPU_TRANSFORMS_PASSES

include "HloGpu/Target/TargetOption.td"
include "HloGpu/Transforms/FusionPasses.td"
include "HloGpu/Transforms/HloPasses.td"
include "mlir/Pass/PassBase.td"

def WidenNarrowMath : Pass<"hlogpu-widen-narrow-math", "mlir::gpu::GPUModuleOp"> {
  let summary = "Computes f16 and bf16 divisions and math functions in f32";
  let description = [{
    Each result is rounded back at once. For division, remainder and square root, that is the
    correctly rounded narrow result. Additions, multiplications, comparisons and operations on the
    sign stay narrow, since GPUs do them on two elements at a time.
  }];
  let dependentDialects = ["mlir::arith::ArithDialect"];
}

def ExpandMath : Pass<"hlogpu-expand-math", "mlir::gpu::GPUModuleOp"> {
  let summary = "Replaces math in GPU kernels by forms with fewer instructions";
  let description = [{
    Runs after `hlogpu-widen-narrow-math`. It gives `tanh`, `erf`, `1 / (1 + exp(x))` and, on
    16-bit values, `exp` and `log` forms without branches; lets a vector that is divided by one
    scalar share a reciprocal, still correctly rounded; and fuses f32 and f64 multiplications
    into additions. Subnormals, infinities, NaN and the sign of zero are kept.

    The forms use only `arith`, `math`, `vector` and `scf`, so they serve every vendor and the
    simulator. `fastmath<afn>` marks the hardware's `exp2`, `log2` and reciprocal.
  }];
  let dependentDialects = ["mlir::arith::ArithDialect", "mlir::LLVM::LLVMDialect",
                           "mlir::math::MathDialect", "mlir::scf::SCFDialect",
                           "mlir::vector::VectorDialect"];
}

#endif // HLOGPU_TRANSFORMS_PASSES
