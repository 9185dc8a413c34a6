// What happens at one point of a domain: indices, loads and stores.

#ifndef HLOGPU_TILE_POINT_OPS
#define HLOGPU_TILE_POINT_OPS

include "HloGpu/Dialect/Tile/TileBase.td"

/// `weights` has one entry for each term, and then the constant.
class Tile_SumOp<string mnemonic, list<Trait> traits = [Pure]> : Tile_Op<mnemonic, traits # [
    PredOpTrait<"it has a weight for each term, and a constant",
                CPred<"getWeights().size() == getTerms().size() + 1">>]> {
  dag sum = (ins Variadic<Index>:$terms, DenseI64ArrayAttr:$weights);
}

def Tile_IndexOp : Tile_SumOp<"index"> {
  let summary = "An index as an integer";
  let arguments = sum;
  let results = (outs AnySignlessInteger:$result);
  let assemblyFormat = "custom<Sum>($terms, $weights) attr-dict `:` type($result)";
}

def Tile_TestOp : Tile_SumOp<"test"> {
  let summary = "Whether an index is at least 0";
  let arguments = sum;
  let results = (outs I1:$result);
  let assemblyFormat = "custom<Sum>($terms, $weights) attr-dict";
}

def Tile_QuotientOp : Tile_SumOp<"quotient"> {
  let summary = "An index divided by a constant, and rounded down";
  let arguments = !con(sum, (ins Tile_Count:$divisor));
  let results = (outs Index:$result);
  let assemblyFormat = "custom<Sum>($terms, $weights) `by` $divisor attr-dict";
}

def Tile_AsIndexOp : Tile_Op<"as_index", [Pure]> {
  let summary = "An integer from the data as an index, which lies from `min` to `max`";
  let arguments = (ins AnySignlessInteger:$value, I64Attr:$min, I64Attr:$max);
  let results = (outs Index:$result);
  let assemblyFormat = "$value `in` ` ` `[` $min `,` $max `]` attr-dict `:` type($value)";
}

def Tile_BlockOp : Tile_Op<"block", [NoMemoryEffect, HasParent<"PartOp">]> {
  let summary = "Which of `count` blocks along an axis this is";
  let description = [{
    It places the partial result of a reduction that blocks share. In the part that follows a batch,
    it is the number of the first block that served the current member.
  }];
  let arguments = (ins Index:$axis, Tile_Count:$count);
  let results = (outs Index:$result);
  let assemblyFormat = "`along` $axis `of` $count attr-dict";
}

def Tile_LiveOp : Tile_Op<"live", [Pure, AllTypesMatch<["value", "result"]>]> {
  let summary = "A value for which any other would do where a condition is false";
  let description = [{
    It marks the padding of a bounded dimension, so that the kernel may stop at the run-time size.
  }];
  let arguments = (ins Tile_Scalar:$value, I1:$condition);
  let results = (outs Tile_Scalar:$result);
  let assemblyFormat = "$value `if` $condition attr-dict `:` type($value)";
}

def Tile_LoadOp : Tile_SumOp<"load", []> {
  let summary = "Reads one element of a buffer";
  let description = [{
    An index outside the buffer reads nothing, and gives any value.
  }];
  let arguments = !con((ins Arg<Tile_Buffer, "", [MemRead]>:$buffer), sum);
  let results = (outs Tile_Scalar:$result);
  let assemblyFormat = [{
    $buffer `[` custom<Sum>($terms, $weights) `]` attr-dict `:` type($buffer) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Tile_StoreOp : Tile_Op<"store", [AttrSizedOperandSegments,
                                     ParentOneOf<["PartOp", "LoopOp", "ProductOp"]>]> {
  let summary = "Writes one element of each buffer, once for each point of some axes";
  let description = [{
    The `offset` is the result of a `tile.index`. A store with a `guard` writes only where that
    holds, as a scatter does. Its `combiner`, if it has one, takes the old elements and the values,
    and yields the new elements. Updates of the same element are kept apart by `atomic`
    instructions, or by a `serial` order. With a `neutral` element, the combiner may take updates
    together in any order.

    The other attributes say what passes through shared memory. A block collects its updates in
    `copies` of a `window` of the buffer, or in a table of `slots`. A `staged` store lines up the
    runs of a block's threads there, so that neighbouring threads store neighbouring elements.

    Beside a product, a store with `band_sum` writes the sum of an f32 over each band of 64 rows. Its
    offset is the same for all rows of a band.
  }];
  let arguments = (ins Variadic<Tile_Scalar>:$values,
                       Arg<Variadic<Tile_Buffer>, "", [MemRead, MemWrite]>:$buffers, I64:$offset,
                       Variadic<Index>:$axes, Optional<I1>:$guard,
                       UnitAttr:$atomic, UnitAttr:$serial, OptionalAttr<TypedAttrInterface>:$neutral,
                       OptionalAttr<Tile_Count>:$copies, OptionalAttr<Tile_Count>:$window,
                       OptionalAttr<Tile_Count>:$slots, UnitAttr:$staged, UnitAttr:$band_sum);
  let regions = (region MaxSizedRegion<1>:$combiner);
  let assemblyFormat = [{
    $values `to` $buffers `[` $offset `]` `for` ` ` `(` $axes `)` (`if` $guard^)? attr-dict
    `:` type($values) `to` type($buffers) ($combiner^)?
  }];
  let hasRegionVerifier = 1;
}

#endif // HLOGPU_TILE_POINT_OPS
