#ifndef HLOGPU_CONVERSION_PASSES
#define HLOGPU_CONVERSION_PASSES

include "HloGpu/Target/TargetOption.td"
include "mlir/Pass/PassBase.td"

def ConvertHloToLinalg : Pass<"convert-hlo-to-linalg", "mlir::func::FuncOp"> {
  let summary = "States each hlo op as linalg on signless tensors";
  let description = [{
    This is the one place that gives the ops their meaning. It needs static row-major tensors of
    real numbers, with no tuples, calls or compound ops, and reports the first op that it cannot
    state. `hlo.fusion` becomes `kernel.fusion`, control flow becomes `scf`, and scatters, scans
    and sorts become the `kernel` ops of those names. It decides nothing and rewrites nothing.
    Functions and ops of other dialects stay as they are.
  }];
}

#endif // HLOGPU_CONVERSION_PASSES
