#ifndef HLOGPU_TRANSFORMS_HLO_PASSES
#define HLOGPU_TRANSFORMS_HLO_PASSES

include "mlir/Pass/PassBase.td"

// Each of these leaves alone the functions that hold no hlo ops.
class HloPass<string name> : Pass<name, "mlir::func::FuncOp">;

def HloInline : Pass<"hlo-inline", "mlir::ModuleOp"> {
  let summary = "Inlines calls, asynchronous computations and nested fusions";
  let description = [{
    Afterwards no hlo function calls another, and the private ones are gone unless a function of
    another dialect uses them. A fusion stays, with its name, unless it lies in another or in a
    computation on scalars. Recursion is an error, as is a result of over 4,000,000 ops.
  }];
}

def HloRemoveTuples : HloPass<"hlo-remove-tuples"> {
  let summary = "Replaces each tuple by its leaves";
  let description = [{
    Needs inlined calls. Functions, fusions, control flow and custom calls take and return the
    leaves from left to right. A token becomes an empty tensor, since ops keep their order anyway.
  }];
}

def HloExpand : HloPass<"hlo-expand"> {
  let summary = "Expands collectives of one device and the known custom calls";
  let description = [{
    Needs a function without tuples. Domains, sharding annotations, collectives and barriers inside fusions
    and combiners become their operands; a collective that takes several devices is an error. `TopK` becomes
    `hlo.top_k`. Each `check.expect_eq`, `check.expect_close` (3 ULP) and `check.expect_almost_eq`
    (0.001) becomes one more result, a `tensor<i1>` marked `hlogpu.assertion`. Other custom calls
    stay.
  }];
}

def HloDynamicBounds : HloPass<"hlo-dynamic-bounds"> {
  let summary = "Turns each bounded tensor into a static one and its run-time sizes";
  let description = [{
    Needs a function without tuples. Afterwards every tensor is as large as its bounds,
    and sizes are `tensor<i32>` values. An op that would read padding gets a mask or a shift. Other
    operands pass through an `hlo.set_dimension_size` marked `hlogpu.advisory`, which says that the
    elements past the size do not matter; kernels skip those, and dropping the op is always right.

    A bounded argument or result becomes the flat words of XLA's buffer, and keeps its type as
    `hlogpu.logical`. A size that is read or set is clamped to its bound, and one more result,
    marked `hlogpu.assertion`, says whether that left it as it was. Fusions on bounded tensors are
    inlined. A function without bounded tensors is left alone.
  }];
}

def HloExpandLibrary : HloPass<"hlo-expand-library"> {
  let summary = "Writes out transforms, factorisations, generators and special functions";
  let description = [{
    Needs inlined calls, and static tensors at these ops: `fft`, `cholesky`, `triangular_solve`,
    JAX's calls to LAPACK and cuSOLVER, combiners that hold control flow, `ragged_dot`, the batch norms, the random generators, `lgamma`,
    `digamma`, `polygamma`, `zeta`, `erf_inv`, `bessel_i1e` and `next_after`. Each becomes
    element-wise ops, contractions and loops. A loop around an `rng` gains a counter, so that each
    iteration draws new numbers.
  }];
  let options = [Option<"onlyCalls", "only-calls", "bool", "false",
                        "Stop once the custom calls have become ops">];
}

def HloScanToWhile : HloPass<"hlo-scan-to-while"> {
  let summary = "Turns each scan that cannot run in parallel into a loop";
  let description = [{
    Needs static row-major tensors. A scan stays if it is marked associative, its body is
    element-wise and its outputs are its carries.
  }];
}

def HloSimplify : HloPass<"hlo-simplify"> {
  let summary = "Algebraic simplification";
  let description = [{
    Merges chains of reshapes, broadcasts, transpositions and slices; moves element-wise ops ahead
    of broadcasts; drops neutral operands, exact conversions, unchanged loop state and common
    subexpressions; replaces small powers and division by a power of two; compares a ReLU's result
    rather than its operand. Results keep their bits,
    signed zeros and NaN included, except that a power may become more accurate. It computes
    nothing on constants, and skips ops on tensors with layouts or bounds.
  }];
}

def HloMergeBranches : HloPass<"hlo-merge-branches"> {
  let summary = "Makes one of the branches of a switch that differ only in numbers";
  let description = [{
    The merged branch reads its numbers from tables, at the selector's position, so it is compiled
    once. Needs static row-major tensors. A `case` with fewer than 16 branches stays, and so does one
    that would keep more than half of them.
  }];
}

def HloFlattenBranches : HloPass<"hlo-flatten-branches"> {
  let summary = "Computes all ways through a small conditional, and selects";
  let description = [{
    Needs static row-major tensors. A branch between kernels costs several launches, and keeps the
    ops on either side from sharing one. Leaves alone a conditional with large tensors, many ops,
    side effects, or an op whose time its sizes do not bound, such as a loop. A conditional with a
    constant selector becomes the branch that it takes.
  }];
}

def HloRecognizeScans : HloPass<"hlo-recognize-scans"> {
  let summary = "Turns an odd-even tree of slices and pads into a scan";
  let description = [{
    This is the form in which `jax.lax.associative_scan` arrives. The pass needs it as it was
    written, so it runs before `hlo-simplify`. The combiner must be element-wise, and is proved to be
    associative, as that of a linear recurrence or a segmented scan is. If the proof holds only
    without NaN, a test at run time falls back to the tree. Other trees stay, as do those over fewer
    than 16 elements. The gradient of a linear recurrence becomes a scan in the other direction.
  }];
}

def HloShortenSorts : HloPass<"hlo-shorten-sorts"> {
  let summary = "Ends a sort after the last element that is read";
  let description = [{
    A sort whose results are only sliced gets a `limit`, so that it can run as a selection. Sorts
    of tensors with layouts or bounds stay.
  }];
}

def HloConstantFolding : HloPass<"hlo-constant-folding"> {
  let summary = "Evaluates small ops on constants";
  let description = [{
    Interprets the op's linalg form, so folding cannot change its meaning. Iotas and broadcasts
    stay, as do sorts, scans, scatters, fusions and ops on tensors with layouts or bounds.
  }];
  let options = [Option<"maxElements", "max-elements", "int64_t", "256",
                        "The most elements or loop iterations of a folded op">];
}

def HloLayoutAssignment : HloPass<"hlo-layout-assignment"> {
  let summary = "Chooses the layouts of values inside a function";
  let description = [{
    An op that keeps its operand's dimensions in place takes that operand's layout, so that it
    moves no data across; any other is row-major. Layouts stay as written on the function's
    arguments and results and around bitcasts and custom calls, with an `hlo.copy` where needed.
  }];
}

def HloNormalizeLayouts : HloPass<"hlo-normalize-layouts"> {
  let summary = "Rewrites each tensor to its physical order";
  let description = [{
    Needs static tensors and no tuples. Afterwards no type has a layout: a copy is a transposition
    and a bitcast is a reshape. Each argument and result keeps the type that it had as the
    attribute `hlogpu.logical`.
  }];
}

def HloSplitComplex : HloPass<"hlo-split-complex"> {
  let summary = "Replaces each complex tensor by two real ones";
  let description = [{
    Needs static row-major tensors and expanded transforms and factorisations. Arguments and results
    keep their bytes: they get one more dimension, of size 2. Quotients and functions of
    `complex<f32>` are computed in f64.
  }];
}

def HloEmulateNarrowTypes : HloPass<"hlo-emulate-narrow-types"> {
  let summary = "Keeps floats below 16 bits and integers below 8 in bytes";
  let description = [{
    Needs static row-major tensors of real numbers. Each op decodes its operands, computes in f32
    or on bytes, and rounds or wraps its result. Arguments and results keep their bytes, so those
    of 2 or 4 bits become flat packed tensors of `ui8`, with the first element in the low bits.
  }];
}

def HloBatchTrips : HloPass<"hlo-batch-trips"> {
  let summary = "Does the products of all trips at once, where the next state does not need them";
  let description = [{
    In a loop with a constant number of trips, a product of fixed weights and of each trip's slice of
    an array becomes one product before the loop. A product that is only added to a sum in the state,
    as a weight's gradient is, becomes one product of stacked factors after the loop. The new arrays
    take at most 16 MiB, or half as much as those that the loop already slices or stacks.
  }];
}

def HloMergeProducts : HloPass<"hlo-merge-products"> {
  let summary = "Makes one product of the gates of a recurrent cell";
  let description = [{
    In a loop, products of one value with several fixed matrices become one product, and so do
    products with fixed matrices that are added up. The matrices are joined before the loop. Each
    must have from 2^12 to 2^21 elements.
  }];
}

def HloCountTrips : HloPass<"hlo-count-trips"> {
  let summary = "Marks the loops whose number of iterations is a constant";
  let description = [{
    Needs no tuples. An `hlo.while` gets `hlogpu.trip_count` if it compares a counter with a
    constant, and the counter starts at a constant and moves by a constant without wrapping around. The
    condition stays. The count reaches the plan, where it lets a GPU skip most of the tests.
    `hlogpu.counter` has the place of a counter in the state, its first value and its step.
  }];
}

#endif // HLOGPU_TRANSFORMS_HLO_PASSES
