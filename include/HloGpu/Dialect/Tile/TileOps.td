// The ops that combine many points, and with them the whole dialect.

#ifndef HLOGPU_TILE_OPS
#define HLOGPU_TILE_OPS

include "HloGpu/Dialect/Tile/TileKernelOps.td"
include "HloGpu/Dialect/Tile/TilePointOps.td"

/// The threads along one axis of a part compute it together.
class Tile_AxisOp<string mnemonic, list<Trait> traits = []> : Tile_Op<mnemonic, traits # [
    RecursiveMemoryEffects, HasParent<"PartOp">, AllTypesMatch<["values", "results"]>]> {
  let results = (outs Variadic<Tile_Scalar>:$results);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    $values `along` $axis attr-dict `:` type($values) `->` type($results) $body
  }];
  let hasRegionVerifier = 1;
}

def Tile_ReduceOp : Tile_AxisOp<"reduce", [SameVariadicOperandSize]> {
  let summary = "Combines values along an axis, in any order";
  let description = [{
    The body takes two sets of values and yields their combination. The `inits` stand in for missing
    elements too, unless the `neutral` element is given. With `rescales`, the first result is a
    maximum, and the others are sums that are kept relative to it.

    ```mlir
    %sum = tile.reduce %x along %j from %zero {neutral = 0.0 : f32} : f32 -> f32 {
    ^bb0(%a: f32, %b: f32):
      %0 = arith.addf %a, %b : f32
      kernel.yield %0 : f32
    }
    ```
  }];
  let arguments = (ins Index:$axis, Variadic<Tile_Scalar>:$inits, Variadic<Tile_Scalar>:$values,
                       OptionalAttr<TypedAttrInterface>:$neutral, UnitAttr:$rescales);
  let assemblyFormat = [{
    $values `along` $axis `from` $inits attr-dict `:` type($values) `->` type($results)
    `` custom<SameTypes>(ref(type($values)), type($inits)) $body
  }];
}

def Tile_ScanOp : Tile_AxisOp<"scan"> {
  let summary = "The running combination of values along an axis, from its start or `backward`";
  let arguments = (ins Index:$axis, Variadic<Tile_Scalar>:$values, UnitAttr:$backward);
}

def Tile_SortOp : Tile_AxisOp<"sort"> {
  let summary = "Orders values along an axis";
  let description = [{
    The body compares two sets of values, as that of `kernel.short_sort` does. Only the first
    `needed` positions of the results are defined. Rows that are `bitonic` rise and then fall already.
  }];
  let arguments = (ins Index:$axis, Variadic<Tile_Scalar>:$values, Tile_Count:$needed,
                       UnitAttr:$bitonic);
}

def Tile_ShuffleOp : Tile_Op<"shuffle", [NoMemoryEffect, HasParent<"PartOp">,
                                         AllTypesMatch<["value", "result"]>]> {
  let summary = "A value as it is at another position along the inner axis";
  let description = [{
    The part must run a loop, and its schedule must give each position along that axis one thread of
    the same warp. A `source` outside the axis gives any value.
  }];
  let arguments = (ins Index:$axis, Tile_Scalar:$value, I64:$source);
  let results = (outs Tile_Scalar:$result);
  let assemblyFormat = "$value `at` $source `along` $axis attr-dict `:` type($value)";
  let hasVerifier = 1;
}

def Tile_LoopOp : Tile_Op<"loop", [RecursiveMemoryEffects, AllTypesMatch<["inits", "results"]>]> {
  let summary = "A loop that one thread runs at each point";
  let description = [{
    The body takes a counter and the state, and yields the next state. A `conditional` loop ignores
    its counter and ends once the last value of its state is false, so that `trips` is only an
    estimate. A loop that only adds floats, in any order, counts the `terms` of one trip.
  }];
  let arguments = (ins Tile_Count:$trips, Variadic<Tile_Scalar>:$inits, UnitAttr:$conditional,
                       OptionalAttr<Tile_Count>:$terms);
  let results = (outs Variadic<Tile_Scalar>:$results);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    $trips `(` $inits `)` attr-dict `:` functional-type($inits, $results) $body
  }];
  let hasRegionVerifier = 1;
}

def Tile_ProductOp : Tile_Op<"product", [RecursiveMemoryEffects,
                                         ParentOneOf<["PartOp", "ProductOp"]>]> {
  let summary = "One element of a matrix product";
  let description = [{
    The body takes a position along the `depth` and yields two factors. The first does not depend
    on the column, and the second not on the row. With `tf32`, f32 factors may be rounded to TF32.

    The body may hold one or two inner products, from which the first factor follows. Of their own
    factors, the first does not depend on the outer position, and the second not on the row. Such a
    chain may also store values there, for each row and each position, and may yield a third value,
    an f32 whose sum `tile.total` gives. Or it yields four values, of which the last two are the
    factors of a `tile.sibling`.
  }];
  let arguments = (ins Tile_Count:$depth, UnitAttr:$tf32);
  let results = (outs Tile_Scalar:$sum);
  let regions = (region SizedRegion<1>:$factors);
  let assemblyFormat = "$depth attr-dict `:` type($sum) $factors";
  let hasRegionVerifier = 1;
}

def Tile_AttentionOp : Tile_Op<"attention", [RecursiveMemoryEffects, HasParent<"PartOp">]> {
  let summary = "One element of a product whose left factor is a softmax of another product";
  let description = [{
    The region `factors` takes a key and a feature, and yields the elements of the query and the
    key there. The region `terms` takes a key and the sum of those products. It yields the score,
    the element of the values, and optionally whether the key takes part at all. The result is the
    sum of the values, each weighted by `exp(score - maximum)`. If the op is `normalized`, that is
    divided by the sum of the weights. No score is ever stored.

    The optional region `scaled` takes a key and its weight, and yields a multiple of that weight
    which is used in its place, as dropout does.
  }];
  let arguments = (ins Tile_Count:$keys, Tile_Count:$features, UnitAttr:$tf32, UnitAttr:$normalized);
  let results = (outs F32:$sum);
  let regions = (region SizedRegion<1>:$factors, SizedRegion<1>:$terms, MaxSizedRegion<1>:$scaled);
  let assemblyFormat = [{
    $keys `by` $features attr-dict `factors` $factors `terms` $terms (`scaled` $scaled^)?
  }];
  let hasRegionVerifier = 1;
}

class Tile_StatisticOp<string mnemonic> : Tile_Op<mnemonic, [NoMemoryEffect, HasParent<"PartOp">]> {
  let arguments = (ins F32:$sum);
  let results = (outs AnyFloat:$result);
  let assemblyFormat = "`of` $sum attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Tile_MaximumOp : Tile_StatisticOp<"maximum"> {
  let summary = "The highest score in a row of an attention";
}

def Tile_TotalOp : Tile_StatisticOp<"total"> {
  let summary = "The sum of the weights in a row of an attention, or of a chain's third values";
}

def Tile_SiblingOp : Tile_StatisticOp<"sibling"> {
  let summary = "One element of a second product that follows from a chain's inner products";
  let description = [{
    Its right factor must be the second factor of an inner product, with the column for the feature.
    The gradients of an attention by its keys and by its values are such a pair.
  }];
}

#endif // HLOGPU_TILE_OPS
