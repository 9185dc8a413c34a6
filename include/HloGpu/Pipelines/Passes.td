#ifndef HLOGPU_PIPELINES_PASSES
#define HLOGPU_PIPELINES_PASSES

include "mlir/Pass/PassBase.td"

def LowerToLevel : Pass<"hlogpu-lower-to-level", "mlir::ModuleOp"> {
  let summary = "Runs a pipeline unless the program has already reached a level";
  let description = [{
    `hlogpu-pipeline` is one of these for each level, which lets it start wherever its input is.
    A program's level is the highest one that any of its ops belongs to. Input may hold fusions of
    its own, so a program with `hlo` ops never counts as having reached `hlo` or `fused`.
  }];
  let options = [
    Option<"level", "level", "Level", "Level::Llvm", "The level that the pipeline reaches",
           "getLevelNames()">,
    ListOption<"pipelines", "pipelines", "mlir::OpPassManager", "The passes to run">,
  ];
}

#endif // HLOGPU_PIPELINES_PASSES
