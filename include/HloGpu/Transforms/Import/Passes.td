#ifndef HLOGPU_TRANSFORMS_IMPORT_PASSES
#define HLOGPU_TRANSFORMS_IMPORT_PASSES

include "mlir/Pass/PassBase.td"

def SelectFunction : Pass<"hlogpu-select-function", "mlir::ModuleOp"> {
  let summary = "Makes one function the program";
  let description = [{
    Afterwards it is the only public function, and no other is named `main`. The functions that it
    does not use are gone.
  }];
  let options = [Option<"function", "function", "std::string", "", "Its name; without one, nothing changes">];
}

def ImportLinalg : Pass<"hlogpu-import-linalg", "mlir::ModuleOp"> {
  let summary = "Makes one function on tensors of a program in linalg";
  let description = [{
    Inlines all calls of a public function that leads to linalg ops or to unknown sizes, also the
    calls in a linalg op's body. Then its scalar parameters and results become tensors of rank 0.

    A function on static memrefs becomes one on tensors, if it only allocates, copies, reshapes,
    slices and loads besides its linalg ops. Each parameter that it writes is returned after its
    own results, and may be updated in place. The parameters must not overlap. Other functions are
    left alone.
  }];
  let dependentDialects = ["mlir::arith::ArithDialect", "mlir::tensor::TensorDialect"];
}

def DecomposeLinalg : Pass<"hlogpu-decompose-linalg", "mlir::func::FuncOp"> {
  let summary = "Rewrites the ops that accompany plain linalg into those that a kernel can hold";
  let description = [{
    This serves the linalg that does not become hlo. `linalg.softmax` and other ops with linalg's
    `AggregatedOpInterface`, and `arith` and `math` ops on tensors, become `linalg.generic`.
    `tensor.pad` and other insertions become concatenations, and `linalg.pack` and `linalg.unpack`
    reshapes and transpositions. A function without linalg on tensors is left alone.
  }];
  let dependentDialects = ["mlir::arith::ArithDialect", "mlir::linalg::LinalgDialect",
                           "mlir::math::MathDialect", "mlir::tensor::TensorDialect"];
}

#endif // HLOGPU_TRANSFORMS_IMPORT_PASSES
