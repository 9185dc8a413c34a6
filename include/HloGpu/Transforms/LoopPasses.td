#ifndef HLOGPU_TRANSFORMS_LOOP_PASSES
#define HLOGPU_TRANSFORMS_LOOP_PASSES

include "HloGpu/Target/TargetOption.td"

def HloSimplifyLoops : Pass<"hlo-simplify-loops", "::mlir::func::FuncOp"> {
  let summary = "Moves invariant ops out of loops, and stops updating state that nobody reads";
  let description = [{
    Needs a function without tuples. An op stays inside if its result is larger than its operands,
    since reading that back would cost more than repeating the op. So does the transposition of a
    large factor of a product. Dead state is handed on
    unchanged, which `hlo-simplify` then removes.
  }];
}

def HloShardLoops : Pass<"hlo-shard-loops", "::mlir::ModuleOp"> {
  let summary = "Gives each shard of a loop's batch a block, which runs all its trips";
  let description = [{
    Needs static row-major tensors. It looks for dimensions along which nothing in a `while` mixes
    elements, as those that `vmap` adds. The loop moves into a function on one shard of them, with
    its nested loops and branches, and a `kernel.shards` calls that. A small loop without such a
    batch becomes a single shard.

    A loop stays where launches for each trip are about as fast, where each thread can run it
    alone, or where it sorts or calls other code. A remark says which.

    Ops outside loops are sharded too, if three products or loops share a batch and a shard's
    tensors fit on chip. Such a stretch becomes a loop of one trip first.
  }];
  let options = SchedulerOptions;
}

def HloFuseLoops : Pass<"hlo-fuse-loops", "::mlir::func::FuncOp"> {
  let summary = "Decides which loops run inside one kernel, and counts the trips of the others";
  let description = [{
    Needs static row-major tensors. A `while` is marked `hlogpu.in_kernel` if the scheduler can give
    each thread its own few elements of the state, and finds that faster than kernels for each trip.
    One with a constant trip count becomes an `hlo.scan` first, whose outputs are the arrays that it
    filled slice by slice.

    Any other loop with a constant trip count gets that as `hlogpu.trip_count`. A short body is repeated
    or rotated where fusing neighbouring trips saves time, and up to three trips replace the loop. One with a
    condition computes that at the end of its body, for several trips at a time where that is faster. A remark
    says why a loop stays outside.
  }];
  let options = SchedulerOptions;
}

def HloSortScatters : Pass<"hlo-sort-scatters", "::mlir::func::FuncOp"> {
  let summary = "Sorts the updates of scatters by their indices, where one sort serves often enough";
  let description = [{
    Needs static row-major tensors, and does nothing for a CPU. It weighs a sort against the atomic
    updates that it saves, in all scatters by the same indices and in all trips of the loops in which
    those stay the same. The ops that compute the updates entry by entry then work in the sorted
    order, and the scatters get `indices_are_sorted`. A test at run time skips the sort for indices
    that are in order already.
  }];
  let options = [TargetOption];
}

def HloRewriteScatters : Pass<"hlo-rewrite-scatters", "::mlir::func::FuncOp"> {
  let summary = "Replaces scatters by selects, or by sorts where the order must be fixed";
  let description = [{
    Needs static row-major tensors. A scatter of one element into each row becomes a select on an
    iota if its operand has to be computed anyway, and then fuses like any element-wise op. So does
    an update of a few columns of a loop's state, or of a constant box that covers most of an array
    with other readers. A long chain of single elements, written to constant positions and computed
    alike, becomes one computation on vectors and a gather.

    The positions at which a mask holds, which JAX's `nonzero` gets from a histogram and two running
    sums, are stored by one scatter without atomics.

    Many atomic updates of 8 or 16 bits are made in 32, where that gives the same result. So are
    long sums of floats, which are then rounded only once.

    With `deterministic`, a long scatter whose result depends on the order of its updates sorts
    them by index, combines those of each index in a scan, and writes each index once. That needs
    windows that are equal or disjoint, and a combiner that is one associative op or a replacement.

    Where the target adds four floats in one atomic instruction, many rows of three that fall on a
    large operand are padded to four.
  }];
  let options = [TargetOption,Option<"deterministic", "deterministic", "bool", "false",
                        "Avoid atomics whose order shows in the results">];
}

#endif // HLOGPU_TRANSFORMS_LOOP_PASSES
