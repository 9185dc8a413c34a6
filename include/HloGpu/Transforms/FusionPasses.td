#ifndef HLOGPU_TRANSFORMS_FUSION_PASSES
#define HLOGPU_TRANSFORMS_FUSION_PASSES

include "HloGpu/Target/TargetOption.td"

def HloSplitWindows : Pass<"hlo-split-windows", "::mlir::func::FuncOp"> {
  let summary = "Let overlapping windows share their partial results";
  let description = [{
    Needs static tensors. Rewrites a `reduce_window` that reads each element 28 times or more, one
    dimension at a time: a 7x7 maximum becomes a row and a column. On a GPU, a long window without
    stride or dilation becomes two scans over segments, which fuse into one kernel. Any other
    becomes a chain of short ones: a sum of 128 is one of 8 over sums of 16. The part of any window
    that only ever covers padding is dropped, and a pad with holes becomes its dilation. Leaves alone combiners other than a sum from 0,
    `maximum`, `minimum`, `and` and `or`, dilated operands, and windows that span a dimension.
  }];
  let options = [TargetOption];
}

def HloMergeMoments : Pass<"hlo-merge-moments", "::mlir::func::FuncOp"> {
  let summary = "Compute a variance in the same pass as its mean";
  let description = [{
    Needs the output of `hlo-simplify`. Rewrites an f32 sum of `x - mean(x)` or of its square,
    times anything that is fixed along the sum, in terms of shifted f64 sums that do not depend on
    the mean. The result is at least as accurate, also for large means. Leaves alone sums short
    enough to stay on chip, and targets with slow f64 arithmetic.
  }];
  let options = [TargetOption];
}

def HloUntransposeSums : Pass<"hlo-untranspose-sums", "::mlir::func::FuncOp"> {
  let summary = "Add up a whole array in the order in which it is stored";
  let description = [{
    A sum over all elements of an element-wise function of one array, such as a gradient's norm,
    skips the transpositions and reshapes that this array comes from.
  }];
}

def HloRelaxAccuracy : Pass<"hlo-relax-accuracy", "::mlir::func::FuncOp"> {
  let summary = "Mark f32 exponentials whose last bits no result can show";
  let description = [{
    Sets `hlogpu.approximate` on an f32 `exponential` or `logistic`, and on quotients of them, if
    every path from it ends in a conversion to f16 or bf16, and passes only through ops that keep a
    relative error small: products, quotients, moves, and sums of values that are not negative. Such
    an op may be off by 2^-17 of its value. It runs before fusion, so that all kernels that
    recompute a value agree on it.
  }];
}

def HloFormFma : Pass<"hlo-form-fma", "::mlir::func::FuncOp"> {
  let summary = "Decide which products are not rounded before they are added";
  let description = [{
    Needs static row-major tensors, and common subexpressions merged. An f32 or f64 product whose
    only use is a sum or a difference joins it as an `hlo.fma`. One whose only use is a reduction by
    `add` gets `hlogpu.contracted`. Every other product is rounded. The pass runs before
    anything is duplicated, so every kernel that recomputes a value gets the same bits.
  }];
}

def HloFusion : Pass<"hlo-fusion", "::mlir::func::FuncOp"> {
  let summary = "Decide which ops share a kernel";
  let description = [{
    Needs static row-major tensors without tuples or calls. Wraps ops in `hlo.fusion`s, one for
    each kernel, and makes a change only where the scheduler's cost model finds it faster:
    recomputing a value in its consumers, merging kernels that touch the same data, and giving
    unrelated kernels one launch. Fusions that are there already stay as they are.
  }];
  let options = SchedulerOptions;
}

def HlogpuExpandSorts : Pass<"hlogpu-expand-sorts", "::mlir::func::FuncOp"> {
  let summary = "Turn each sort into stages that the scheduler accepts";
  let description = [{
    Replaces `kernel.sort` by linalg and `kernel.short_sort`. A row that does not fit one block is
    sorted in tiles, which are then merged. Where the results are much shorter than the rows and
    the comparator compares one key, the first elements are selected without sorting the rest.
    A fusion that holds a sort is taken apart. The new stages are left for `hlogpu-form-kernels`,
    and a sort that is faster by radix for `hlogpu-tile-radix-sorts`.
  }];
  let options = [TargetOption];
}

def HlogpuTileRadixSorts : Pass<"hlogpu-tile-radix-sorts", "::mlir::func::FuncOp"> {
  let summary = "Sort long rows digit by digit";
  let description = [{
    Replaces each `kernel.sort` that `hlogpu-expand-sorts` leaves by three kernels for each byte of
    its key, the lowest first. One counts the digits of each tile, a scan turns the counts into
    places, and the third moves the tile's elements there, in order. Other sorts are left alone.
  }];
  let options = [TargetOption];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::gpu::GPUDialect", "::mlir::math::MathDialect",
    "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect", "::mlir::tensor::TensorDialect",
    "::mlir::vector::VectorDialect"
  ];
}

def HlogpuFormKernels : Pass<"hlogpu-form-kernels", "::mlir::func::FuncOp"> {
  let summary = "Put all linalg on tensors into fusions that the scheduler accepts";
  let description = [{
    Wraps the ops outside `kernel.fusion`s in new ones, by the method of `hlo-fusion`, so plain
    linalg that never was HLO can enter here. A fusion without `schedules` is taken apart first
    if it cannot be one kernel, or would take twice as long as its parts. Ops with dynamic shapes
    or buffers, and those of other dialects, are left alone.
  }];
  let options = !listconcat(SchedulerOptions, [
    Option<"fuse", "fuse", "bool", "true", "Let several ops share a kernel">
  ]);
  let dependentDialects = ["::hlogpu::kernel::KernelDialect"];
}

def HlogpuSchedule : Pass<"hlogpu-schedule", "::mlir::func::FuncOp"> {
  let summary = "Write the schedule of each fusion into the IR";
  let description = [{
    Sets `schedules` on each `kernel.fusion`, where it can be read and edited, and emits a remark
    for each part. A schedule that is there already is kept, or refused with the reason. Next come
    the winners of `--tune`, and then the cost model.
  }];
  let options = SchedulerOptions # [
    Option<"tunedFile", "tuned-file", "std::string", "", "The file of tuned schedules, if it exists">
  ];
}

#endif // HLOGPU_TRANSFORMS_FUSION_PASSES
