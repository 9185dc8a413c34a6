#ifndef HLOGPU_PIPELINES_PASSES
#define HLOGPU_PIPELINES_PASSES

include "HloGpu/Target/TargetOption.td"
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

def PinTarget : Pass<"hlogpu-pin-target", "mlir::ModuleOp"> {
  let summary = "Records the target in the module, and refuses any other from then on";
  let description = [{
    From the scf level down, a program relies on its target's warp size, limits and instructions.
    The name is kept as the attribute `hlogpu.target`; remove that to compile for another anyway.
  }];
  let options = [TargetOption];
}

def CheckLeftovers : Pass<"hlogpu-check-leftovers", "mlir::func::FuncOp"> {
  let summary = "Reports work on tensors that no kernel has taken";
  let description = [{
    Runs once the kernels are formed. In a function with launches, `hlo` ops or linalg on tensors,
    it is an error if an op of a dialect that the pipeline reads still computes a tensor. Other
    functions, and the ops of other dialects, are another compiler's to lower.
  }];
}

def ToBinary : Pass<"hlogpu-to-binary", "mlir::ModuleOp"> {
  let summary = "Replaces the kernels by a `gpu.binary` that holds their PTX or HSACO";
  let description = [{
    Runs after `hlogpu-pipeline`, for the GPU that it has recorded. The code is that of `--emit=ptx`
    or `--emit=hsaco`, with the device library linked in. The launches stay.
  }];
}

def ToUpstream : Pass<"hlogpu-to-upstream", "mlir::ModuleOp"> {
  let summary = "Replaces the program by host code and a `gpu.binary`, in upstream's dialects alone";
  let description = [{
    Runs after `hlogpu-pipeline`, and is what `--emit=upstream` does. The entry function `@f` becomes
    three functions, which return once the GPU is done:

    - `@f` takes a memref in the GPU's memory for each parameter, and then one for each result.
    - `@f_prepare` allocates a workspace, fills in the constants and returns it.
    - `@f_run` is `@f` with that workspace as a last argument, for those who call it often.

    Upstream has no cooperative launch. So run the pipeline with
    `disable-passes=hlogpu-persist-loops`, or a loop that has become one kernel gets only one block.
  }];
}

def HloDropAliases : Pass<"hlo-drop-aliases", "mlir::func::FuncOp"> {
  let summary = "Declines all offers to write a result over a parameter";
  let description = [{
    For a caller who keeps the arguments, and would otherwise have to copy them before each run.
  }];
}

def HloCse : Pass<"hlo-cse", "mlir::func::FuncOp"> {
  let summary = "Upstream's `cse`, for the functions that hold hlo ops only";
}

#endif // HLOGPU_PIPELINES_PASSES
