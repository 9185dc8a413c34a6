#ifndef HLOGPU_LIBRARY_OPS
#define HLOGPU_LIBRARY_OPS

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Library_Dialect : Dialect {
  let name = "library";
  let cppNamespace = "::hlogpu::library";
  let summary = "What the runtime provides: NVIDIA's libraries and custom targets";
  let description = [{
    Each op stays as it is down to the plan, where a library's routine is one `Call` step. Like a
    kernel, it sees its operands and its result as flat buffers. `views` says where the arrays
    lie in them, one for each operand and then one for each result, so transpositions, slices and
    broadcasts around a call cost nothing. `workspace` is the scratch memory, in bytes, that the
    call gets from the arena. Views are checked against their buffers when the plan is exported.
  }];
  let useDefaultAttributePrinterParser = 1;
}

def Library_ViewAttr : AttrDef<Library_Dialect, "View"> {
  let mnemonic = "view";
  let summary = "An array inside a buffer";
  let description = [{
    Strides and the offset count elements. This is the transposition of a `tensor<8x4xf32>`:

    ```mlir
    #library.view<[4, 8] by [1, 4] at 0>
    ```
  }];
  let parameters = (ins ArrayRefParameter<"int64_t">:$sizes, ArrayRefParameter<"int64_t">:$strides,
                        "int64_t":$offset);
  let assemblyFormat = "`<` `[` $sizes `]` `by` `[` $strides `]` `at` $offset `>`";
}

class Library_Op<string mnemonic, dag settings> : Op<Library_Dialect, mnemonic, [Pure]> {
  let arguments = !con((ins Variadic<AnyStaticShapeTensor>:$inputs,
                            TypedArrayAttrBase<Library_ViewAttr, "views">:$views,
                            ConfinedAttr<I64Attr, [IntNonNegative]>:$workspace), settings);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = "`(` $inputs `)` $views attr-dict `:` functional-type($inputs, results)";
}

def Library_MatmulOp : Library_Op<"matmul", (ins F64Attr:$scale, UnitAttr:$tf32, UnitAttr:$gelu,
    UnitAttr:$relu)> {
  let summary = "`scale * a * b`, plus any further operands";
  let description = [{
    `a` is [batch, m, k] and `b` is [batch, k, n], each with contiguous rows or columns. The result
    is [batch, m, n] with contiguous rows. Two more operands of that size may follow: one whose
    rows are all the same, and one laid out like the result. `tf32` lets f32 inputs be rounded.
    With `gelu`, the sum goes through that function's approximation by `tanh`. With `relu`, a
    negative one becomes 0.
  }];
}

def Library_AttentionOp : Library_Op<"attention", (ins F64Attr:$scale, OptionalAttr<F64Attr>:$cap,
    OptionalAttr<I64Attr>:$before, OptionalAttr<I64Attr>:$after)> {
  let summary = "`softmax(scale * q * k' + bias) * v`, without storing the scores";
  let description = [{
    `q`, `k`, `v` and the result are [batch, head, position, feature]; neighbouring heads may share
    those of `k` and `v`. The optional bias is [batch, head, query, key], with a size of 1 where it
    does not vary. With `cap`, the scaled scores become `cap * tanh(scores)`. Query `i` sees the
    keys from `i - before` to `i + after`. Two more operands may give the number of queries and of
    keys in each member of the batch, as `i32` arrays [batch, 1, 1, 1].

    A second result, f32 [batch, head, query, 1], gets the logarithm of each row's sum of
    `exp(score)`, which `library.attention_gradient` needs.
  }];
  let results = (outs AnyStaticShapeTensor:$result, Optional<AnyStaticShapeTensor>:$statistics);
}

def Library_AttentionGradientOp : Library_Op<"attention_gradient", (ins F64Attr:$scale,
    OptionalAttr<I64Attr>:$before, OptionalAttr<I64Attr>:$after)> {
  let summary = "The gradients of an attention by `q`, `k` and `v`";
  let description = [{
    The operands are `q`, `k` and `v`, the attention's result, the gradient by that result, and the
    attention's statistics. The scores are computed again. The settings are the attention's.
  }];
  let results = (outs AnyStaticShapeTensor:$by_queries, AnyStaticShapeTensor:$by_keys,
                      AnyStaticShapeTensor:$by_values);
}

def Library_ConvolutionOp : Library_Op<"convolution", (ins
    ConfinedAttr<I64Attr, [IntNonNegative, IntMaxValue<2>]>:$unknown, DenseI64ArrayAttr:$strides,
    DenseI64ArrayAttr:$padding, DenseI64ArrayAttr:$dilations, UnitAttr:$tf32)> {
  let summary = "The cross-correlation `y = x * w`, or one of its gradients";
  let description = [{
    `x` is [batch, c, ...], `w` is [k, c / groups, ...] and `y` is [batch, k, ...]. The result is
    the one with the number `unknown` in that order, and the other two are the operands. The
    padding applies to both sides.
  }];
}

def Library_FftOp : Library_Op<"fft", (ins
    ConfinedAttr<I64Attr, [IntNonNegative, IntMaxValue<3>]>:$kind, DenseI64ArrayAttr:$lengths)> {
  let summary = "The unscaled Fourier transform of each row";
  let description = [{
    The operand and the result are dense arrays [batch, numbers], in which a complex number is two
    neighbouring floats. `kind` counts through forward, inverse, from a real signal, and to one.
    `lengths` are those of the signal.
  }];
}

def Library_CholeskyOp : Library_Op<"cholesky", (ins UnitAttr:$is_complex)> {
  let summary = "The upper triangle `u` with `u' * u = a`";
  let description = [{
    The operand and the result are dense arrays [batch, n, n], with rows twice as long if
    `is_complex`. The lower triangle is neither read nor defined. After the last matrix, the result
    holds an `i32` for each, which is 0 if that is positive definite.
  }];
}

def Library_SolveOp : Library_Op<"solve", (ins UnitAttr:$is_complex, UnitAttr:$is_left,
    UnitAttr:$is_lower, UnitAttr:$has_unit_diagonal,
    ConfinedAttr<I64Attr, [IntNonNegative, IntMaxValue<2>]>:$flip)> {
  let summary = "The `x` with `flip(a) * x = b` or `x * flip(a) = b`, for a triangular `a`";
  let description = [{
    All are dense arrays [batch, rows, columns], with rows twice as long if `is_complex`. `flip`
    counts through none, the transposition and the adjoint.
  }];
}

def Library_CustomCallOp
    : Op<Library_Dialect, "custom_call", [DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Calls a function that is registered with the runtime";
  let description = [{
    `types` says what the bytes of each operand, and then of each result, mean to the target.
    `aliases` has for each result the operand that it updates in place, or -1.
  }];
  let arguments = (ins StrAttr:$target, Variadic<AnyStaticShapeTensor>:$inputs, StrAttr:$config,
                       TypeArrayAttr:$types, DenseI64ArrayAttr:$aliases, UnitAttr:$has_side_effect);
  let results = (outs Variadic<AnyStaticShapeTensor>:$outputs);
  let assemblyFormat = "$target `(` $inputs `)` attr-dict `:` functional-type($inputs, $outputs)";
  let hasVerifier = 1;
}

def Library_RunCountOp : Op<Library_Dialect, "run_count", [Pure]> {
  let summary = "How often the loaded program has run before";
  let results = (outs 0DTensorOf<[I64]>:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

#endif // HLOGPU_LIBRARY_OPS
