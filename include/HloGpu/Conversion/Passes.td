#ifndef HLOGPU_CONVERSION_PASSES
#define HLOGPU_CONVERSION_PASSES

include "HloGpu/Target/TargetOption.td"
include "mlir/Pass/PassBase.td"

def ConvertVhloToStableHlo : Pass<"convert-vhlo-to-stablehlo", "mlir::ModuleOp"> {
  let summary = "Turns the ops of a portable artifact into StableHLO's and into functions";
  let description = [{
    The bytecode reader leaves VHLO's ops in generic form, with builtin types. This pass gives them
    StableHLO's names and attributes, whatever their version.
  }];
  let dependentDialects = ["hlogpu::hlo::HloDialect"];
}

def ConvertStableHloToHlo : Pass<"convert-stablehlo-to-hlo", "mlir::ModuleOp"> {
  let summary = "Turns the StableHLO and CHLO ops that parsing left into hlo ops";
  let description = [{
    Most ops in pretty form are hlo ops once they are parsed. This pass renames those in generic
    form, restates the few that have no hlo op of their name, such as `stablehlo.composite`, and
    drops Shardy's annotations. It reports the first op that has no counterpart, and leaves other
    dialects alone. An op with unknown sizes, or with a list of sizes as an operand, is left for
    `convert-upstream-to-hlo`.
  }];
  let dependentDialects = ["hlogpu::hlo::HloDialect"];
}

def ConvertUpstreamToHlo : Pass<"convert-upstream-to-hlo", "mlir::ModuleOp"> {
  let summary = "Says a program in upstream's dialects, or one with unknown sizes, by hlo ops";
  let description = [{
    This rebuilds each public function that has linalg ops, or StableHLO ops that wait for their
    sizes. It reads `linalg` on tensors, `tensor`, `arith`, `math`, `complex`, `scf`, `affine.apply`,
    `shape`, `cf.assert` and torch-mlir's `tm_tensor.scatter`. A loop nest is recognised as a product,
    a convolution, a window or a reduction by what it computes, not by its name. The calls must
    have been inlined by `hlogpu-import-linalg`.

    `shapes` gives each parameter's sizes or bounds. All other sizes are evaluated at those bounds,
    and `hlo-dynamic-bounds` then follows their values in a run.

    An `scf.forall` over regular tiles becomes a fusion with the attribute `kernel.tiles`.

    A function of static linalg that holds any other op stays as it is, and is compiled as linalg.
    For one with unknown sizes, that op is an error.
  }];
  let options = [
    Option<"shapes", "shapes", "std::string", "", "Sizes or bounds, such as <=64x48,48x16">,
    Option<"onlyIfNeeded", "only-if-needed", "bool", "false",
           "Leaves alone what can be compiled as linalg, so that a reference shares none of this">,
  ];
}

def OutlinePieces : Pass<"hlogpu-outline-pieces", "mlir::ModuleOp"> {
  let summary = "Cuts out of a StableHLO module the pieces that HloGpu is to compile";
  let description = [{
    This serves a host such as JAX, whose own compiler runs the rest. An op is asked for if `key` is
    given, or if it lies in a function named `hlogpu_KEY...`, where `KEY` has eight hexadecimal digits
    and stands for a set of options. Such ops are gathered into as few private functions as their
    dependences allow, so the module keeps its meaning. Each has an attribute `hlogpu.piece` with its
    key, the functions that it calls and its number of ops. An argument that it may overwrite has
    `tf.aliasing_output`.

    Custom calls, collectives and unknown ops stay, and so do the loops and branches
    around them, though not the rest of their bodies. In a module with several partitions, only the ops
    inside an `sdy.manual_computation` over all axes are taken. If others were asked for,
    `hlogpu.unpartitioned` on the module lists the keys of all its ops, so that the host can partition
    it and ask again. `hlogpu.left` counts the ops that were asked for but stay, by their reason.

    Small factorisations are taken, except those into eigenvalues or singular values. The module's
    attribute `hlogpu.platform` may name JAX's platform. With "cuda" and a single device, large Cholesky
    factorisations and triangular solves are taken too. With "cpu", large Fourier transforms stay.

    A piece ends once it has taken or given 30 MiB through collectives, so that they can overlap with
    the next piece and few gathered arrays are live at once.
  }];
  let options = [Option<"key", "key", "std::string", "", "Asks for all ops, under this key">];
  let dependentDialects = ["hlogpu::hlo::HloDialect"];
}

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

def LegalizeKernelNames : Pass<"hlogpu-legalize-kernel-names", "mlir::ModuleOp"> {
  let summary = "Gives each kernel a name that every assembler and linker takes";
  let description = [{
    A `gpu.func` keeps the letters and digits of its name, and anything else becomes an
    underscore: `fusion.1` is `fusion_1`. Names stay distinct, and launches follow them.
  }];
  let options = [Option<"prefix", "prefix", "std::string", "",
                        "Starts every name, where kernels must not hide the C library's symbols">];
}

def FtzOption : Option<"ftz", "ftz", "bool", "false", "Flush f32 subnormals to zero">;

def ConvertKernelsToNVVM : Pass<"convert-kernels-to-nvvm", "mlir::gpu::GPUModuleOp"> {
  let summary = "Lowers kernels to the LLVM and NVVM dialects";
  let description = [{
    Needs kernels at the gpu level. Each memref argument becomes one pointer, and `index` becomes
    `i32` without signed wrap where `kernel.index_bits` is 32, else `i64`. Division and square
    root are correctly rounded; math without an instruction calls libdevice. The function that
    launches the kernels is left alone.
  }];
  let options = [TargetOption, FtzOption];
  let dependentDialects = ["mlir::cf::ControlFlowDialect", "mlir::LLVM::LLVMDialect",
                           "mlir::memref::MemRefDialect", "mlir::NVVM::NVVMDialect",
                           "mlir::vector::VectorDialect"];
}

def ConvertKernelsToROCDL : Pass<"convert-kernels-to-rocdl", "mlir::gpu::GPUModuleOp"> {
  let summary = "Lowers kernels to the LLVM and ROCDL dialects";
  let description = [{
    As `convert-kernels-to-nvvm`, for an AMD target and with ROCm's device library.
  }];
  let options = [TargetOption, FtzOption];
  let dependentDialects = ["mlir::cf::ControlFlowDialect", "mlir::LLVM::LLVMDialect",
                           "mlir::ROCDL::ROCDLDialect", "mlir::vector::VectorDialect"];
}

def ConvertGPUToHost : Pass<"convert-gpu-to-host", "mlir::gpu::GPUModuleOp"> {
  let summary = "Lowers kernels to functions in the LLVM dialect that a CPU runs";
  let description = [{
    Needs kernels at the gpu level whose blocks have one thread, so no barriers or shuffles. Each
    becomes `void name(void **arguments, i64 firstBlock, i64 endBlock, i64 gridX)`, which runs
    that range of blocks in order. Shared memory moves to the stack, and math without an
    instruction calls the C library. The function that launches the kernels is left alone.
  }];
  let options = [Option<"vectorMath", "vector-math", "bool", "true",
                        "Compute the common functions of f32 by polynomials, which vectorise">];
  let dependentDialects = ["mlir::arith::ArithDialect", "mlir::cf::ControlFlowDialect",
                           "mlir::func::FuncDialect", "mlir::LLVM::LLVMDialect",
                           "mlir::math::MathDialect", "mlir::memref::MemRefDialect",
                           "mlir::scf::SCFDialect", "mlir::vector::VectorDialect"];
}

def WidenReference : Pass<"hlogpu-widen-reference", "mlir::func::FuncOp"> {
  let summary = "Carries float sums and math functions in f64";
  let description = [{
    Needs the linalg level. The sums of reductions, contractions, scans and scatters, and each
    `math` function, are computed in f64 and rounded once. Long sums of f64 are carried in a wider
    type still. No op may contract to FMA afterwards. Other arithmetic rounds as written.
  }];
  let dependentDialects = ["mlir::arith::ArithDialect", "mlir::linalg::LinalgDialect",
                           "mlir::tensor::TensorDialect"];
}

def ConvertKernelToLoops : Pass<"convert-kernel-to-loops", "mlir::func::FuncOp"> {
  let summary = "Turns scatters, scans and sorts into serial loops, for the reference";
  let description = [{
    Needs the linalg level, and leaves upstream ops only: fusions are inlined. A function on
    tensors then takes a buffer for each argument and for each result. Linalg ops stay.
  }];
  let dependentDialects = ["mlir::arith::ArithDialect", "mlir::bufferization::BufferizationDialect",
                           "mlir::linalg::LinalgDialect", "mlir::memref::MemRefDialect",
                           "mlir::scf::SCFDialect", "mlir::tensor::TensorDialect"];
}

def OutlineLinalg : Pass<"hlogpu-outline-linalg", "mlir::ModuleOp"> {
  let summary = "Moves each linalg op on buffers into a function of its own";
  let description = [{
    LLVM's time grows faster than the size of a function, and equal functions can be merged.
  }];
  let dependentDialects = ["mlir::LLVM::LLVMDialect"];
}

def CallLibm : Pass<"hlogpu-call-libm", "mlir::ModuleOp"> {
  let summary = "Calls the C library for each math function that it has";
  let description = [{
    Unlike `convert-math-to-libm`, it leaves the other `math` ops, such as `copysign`, alone.
  }];
  let dependentDialects = ["mlir::arith::ArithDialect", "mlir::func::FuncDialect"];
}

def LoopOverShards : Pass<"hlogpu-loop-over-shards", "mlir::ModuleOp"> {
  let summary = "Replaces `kernel.shards` by a loop around a copy of its function, for the reference";
  let dependentDialects = ["mlir::arith::ArithDialect", "mlir::scf::SCFDialect",
                           "mlir::tensor::TensorDialect"];
}

def BufferizeReference : Pass<"hlogpu-bufferize-reference", "mlir::ModuleOp"> {
  let summary = "Gives each tensor of the reference a buffer, and frees it after its last use";
  let description = [{
    Upstream's one-shot bufferization, with copies as linalg ops. Buffers that pass through control
    flow are left to upstream's ownership-based deallocation.
  }];
  let dependentDialects = ["mlir::bufferization::BufferizationDialect",
                           "mlir::linalg::LinalgDialect", "mlir::memref::MemRefDialect"];
}

def ConvertLinalgToTile : Pass<"convert-linalg-to-tile", "::mlir::func::FuncOp"> {
  let summary = "Inline the stages of each fusion into the domains of its schedules";
  let description = [{
    Turns each `kernel.fusion` into a `tile.kernel` with one part for each of its schedules, or for
    those that `hlogpu-schedule` would choose. A batched schedule gives a part for each tensor.
    The passes `hlogpu-tile-*` then carry the schedules out. All other ops are left alone.
  }];
  let options = SchedulerOptions;
  let dependentDialects = [
    "::hlogpu::tile::TileDialect", "::mlir::arith::ArithDialect", "::mlir::math::MathDialect"
  ];
}

def ConvertTileToSCF : Pass<"convert-tile-to-scf", "::mlir::func::FuncOp"> {
  let summary = "Spread the points of each kernel over blocks and threads";
  let description = [{
    Turns each `tile.kernel` into a `kernel.dispatch` that follows its schedules, or refuses a
    schedule with the reason. Accesses are as wide as contiguity and alignment can be proved, and
    loads never leave their buffer. What threads do together stays a `kernel` step.
  }];
  let options = SchedulerOptions;
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::gpu::GPUDialect", "::mlir::memref::MemRefDialect",
    "::mlir::scf::SCFDialect", "::mlir::tensor::TensorDialect", "::mlir::vector::VectorDialect"
  ];
}

def ConvertKernelToGPU : Pass<"convert-kernel-to-gpu", "::mlir::ModuleOp"> {
  let summary = "Outline dispatches as GPU functions and expand their cooperative steps";
  let description = [{
    Each `kernel.dispatch` becomes a `kernel.launch` of a `gpu.func` in the module `@kernels`;
    equal kernels are shared. Steps become shuffles, barriers and shared memory for the target's
    warp size. A grid too long for the target gets a second dimension. A kernel beyond the
    target's other limits is an error.

    A GPU may start blocks in any order. So where enough of them wait to fill a small one, each
    takes its number from a counter as it starts, and waits only for blocks that are running.
  }];
  let options = [TargetOption];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::gpu::GPUDialect", "::mlir::LLVM::LLVMDialect",
    "::mlir::math::MathDialect", "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect",
    "::mlir::vector::VectorDialect"
  ];
}

def InlineShards : Pass<"hlogpu-inline-shards", "mlir::ModuleOp"> {
  let summary = "Makes one kernel of the function that `kernel.shards` calls";
  let description = [{
    Needs the gpu level, and launches in that function whose blocks are single warps. Each shard
    gets a block. Its warps take the blocks of each launch in turn, and meet at a barrier where one
    launch needs another. Loops and branches move into the kernel. The smallest tensors lie in shared
    memory, and the rest in scratch space.
  }];
  let options = [TargetOption];
  let dependentDialects = ["mlir::arith::ArithDialect", "mlir::memref::MemRefDialect",
                           "mlir::vector::VectorDialect"];
}

def PersistLoops : Pass<"hlogpu-persist-loops", "mlir::ModuleOp"> {
  let summary = "Runs all trips of a loop around a few small kernels in one launch";
  let description = [{
    Needs the gpu level. An `scf.while` that holds only launches becomes one kernel, whose blocks
    take the blocks of each launch in turn and meet at a barrier in between. That is the barrier of
    a block or a cluster where so few do, and otherwise one across the grid of a cooperative launch.
    A loop stays as it is where launches are faster, or its kernels cannot share one size of block.
    A remark says why.
  }];
  let options = [TargetOption];
  let dependentDialects = ["mlir::arith::ArithDialect", "mlir::memref::MemRefDialect"];
}

#endif // HLOGPU_CONVERSION_PASSES
