#ifndef HLOGPU_TRANSFORMS_LIBRARY_PASSES
#define HLOGPU_TRANSFORMS_LIBRARY_PASSES

include "HloGpu/Target/TargetOption.td"

class LibraryPass<string name> : Pass<name, "::mlir::func::FuncOp"> {
  let options = [TargetOption];
  let dependentDialects = ["::hlogpu::library::LibraryDialect"];
}

def HloCallAttention : LibraryPass<"hlo-call-attention"> {
  let summary = "Give a dot, a softmax and a dot to cuDNN's fused attention";
  let description = [{
    Needs static row-major tensors. Follows single elements, so the order and the grouping of
    dimensions do not matter. Between the first dot and the softmax there may be scalings, one
    `tanh`, and masks that keep a band around the diagonal and provably leave no weight outside it.
    Leaves alone what a generated kernel serves better: biases, other masks and scores, f32, bounded
    keys, small problems and few queries. Also leaves fusions, and attention whose scores or weights
    have other users.
  }];
}

def HloPrepareAttentionGradients : LibraryPass<"hlo-prepare-attention-gradients"> {
  let summary = "Let the gradient of an attention run without stored scores";
  let description = [{
    A gradient sums the weights times their own gradient along each row of keys. This pass takes
    that sum from the attention's result instead, so that fusion can compute the scores again in
    each product that needs them. An f32 gradient by the scores is rounded to bf16 where it is
    multiplied by bf16 into bf16, and that product may use TF32.
  }];
}

def HloSplitFilterGradients : LibraryPass<"hlo-split-filter-gradients"> {
  let summary = "Restate the gradients by filters that have few channels in a group";
  let description = [{
    That of a depthwise filter with up to 64 places becomes one reduction with a sum for each place.
    That of a 16-bit filter with up to four input or output channels becomes a grouped convolution,
    which has a group for each few images, and a sum over the groups.
  }];
}

def HloPadProducts : LibraryPass<"hlo-pad-products"> {
  let summary = "Pad the odd rows of large products that are generated";
  let description = [{
    A tile of rows that are no multiple of 16 bytes is loaded and stored in small pieces. A large dot
    of 16-bit floats gets its factors padded with zeros and its result cut, where the copies for
    that are quick beside the product. The products of a gradient share their padded factors.
  }];
}

def HloTransposeFactors : LibraryPass<"hlo-transpose-factors"> {
  let summary = "Store a small factor in the order that `wgmma` needs";
  let description = [{
    `wgmma` takes f32 and s8 only if both factors are contiguous along the sum. Where one is and the
    other is not, and a copy of that one is quick beside the product, the dot gets such a copy.
  }];
}

def HloSplitColumnSums : LibraryPass<"hlo-split-column-sums"> {
  let summary = "Let a product start the sums of its columns";
  let description = [{
    A sum over all rows of what follows from a dot element by element, such as the gradient by a bias
    or a batch's mean, becomes two. The first adds up each band of 64 rows in f32, and fusion can
    make it a result of the product's kernel. The second adds up the bands. Leaves alone targets
    without `wgmma`, small products, those whose results another reduction reads anyway, and sums
    that read several large arrays.
  }];
}

def HloCallCholesky : LibraryPass<"hlo-call-cholesky"> {
  let summary = "Give large Cholesky factorisations to cuSOLVER";
  let description = [{
    Needs static tensors, in any layout, and runs before `hlo-expand-library`. Leaves alone
    fusions, and matrices of up to 64 rows (31 on a CPU).
  }];
}

def HloCallConvolution : LibraryPass<"hlo-call-convolution"> {
  let summary = "Give large convolutions and their gradients to cuDNN";
  let description = [{
    Needs static row-major tensors. Puts the channels last and pads them to 16 bytes, by ops that
    fuse with their neighbours. A convolution with one window, or windows of one element, becomes a
    dot. Leaves alone integers, batch groups, fusions, and whatever the target computes as fast as it loads,
    such as a depthwise convolution. So it does one of few windows whose filter would need a copy.
  }];
}

def HloCallFft : LibraryPass<"hlo-call-fft"> {
  let summary = "Give large Fourier transforms to cuFFT";
  let description = [{
    Needs static tensors, in any layout, and runs before `hlo-expand-library`. Leaves alone
    fusions, transforms that are one small matrix product, and arrays of under 16,384 elements.
    On a GPU, small like transforms that need nothing of each other become one call.
  }];
}

def HloCallMatmul : LibraryPass<"hlo-call-matmul"> {
  let summary = "Give large dots to cuBLASLt";
  let description = [{
    Needs static row-major tensors. Takes into the call the transpositions, slices and broadcasts
    that strides can say, exact widenings of the inputs, and a scaling, a bias, a residual and a
    GELU that follow. Copies an operand only if no strides describe it, or to pad a large one to 16
    bytes. Cuts a long sum with few tiles into a batch, and a reduction after the call. Leaves alone
    fusions, the dots of an attention, and products for which a generated kernel is faster than the
    call and the kernels around it.
  }];
}

def HloCallSolve : LibraryPass<"hlo-call-solve"> {
  let summary = "Give large triangular systems to cuBLAS";
  let description = [{
    Needs static tensors, in any layout, and runs before `hlo-expand-library`. Leaves alone
    fusions, and systems of up to 64 equations (31 on a CPU).
  }];
}

def HloCallCustom : Pass<"hlo-call-custom", "::mlir::func::FuncOp"> {
  let summary = "Give the custom calls of some targets to the runtime";
  let description = [{
    Needs no tuples, and static tensors at those calls. Each becomes a `library.custom_call`, between
    copies to and from the layouts that it asks for. Leaves alone the calls of other targets.
  }];
  let options = [ListOption<"targets", "targets", "std::string", "The names of the targets">];
  let dependentDialects = ["::hlogpu::library::LibraryDialect"];
}

def HloTileDots : Pass<"hlo-tile-dots", "::mlir::func::FuncOp"> {
  let summary = "Tile large dots in the registers of a CPU";
  let description = [{
    Needs static row-major tensors. Makes each a fusion of eight dots on bands of its rows, which
    share their loads of the right operand. The operands are stored first, in panels that stay in
    the cache. A convolution gets its features last and padded to whole vectors, or its rows if it
    has few features. A product with few rows or columns gets both factors contiguous along its sum.
    Leaves alone fusions and small products.
  }];
  let options = [TargetOption];
}

#endif // HLOGPU_TRANSFORMS_LIBRARY_PASSES
