#ifndef HLOGPU_KERNEL_STRUCTURED_OPS
#define HLOGPU_KERNEL_STRUCTURED_OPS

include "HloGpu/Dialect/Kernel/KernelBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

// What linalg cannot say. Each op works on tensors and has a region on scalars.
class Kernel_StructuredOp<string mnemonic, list<Trait> traits = []>
    : Kernel_Op<mnemonic, !listconcat([Pure, IsolatedFromAbove], traits)> {
  let results = (outs Variadic<AnyStaticShapeTensor>:$outputs);
  let hasRegionVerifier = 1;
}

def Kernel_ScatterOp : Kernel_StructuredOp<"scatter", [SameVariadicOperandSize]> {
  let summary = "Combines updates into tensors at computed positions";
  let description = [{
    The results start as `inits`. `offsets`, `valid` and `updates` have one shape. Wherever
    `valid` holds, the combiner takes the results' elements at that flat row-major offset and then
    the updates, and yields what is stored there. Updates apply in any order. With `unique`, no
    two valid offsets are equal. `sorted_rows` is a hint: the updates are rows of that many elements,
    and neighbouring rows often go to the same place.

    ```mlir
    %bins = kernel.scatter %ones at %offsets where %valid into(%zeros)
        : (tensor<4xi32>, tensor<9xindex>, tensor<9xi1>, tensor<9xi32>) -> tensor<4xi32> {
    ^bb0(%old: i32, %new: i32):
      %sum = arith.addi %old, %new : i32
      kernel.yield %sum : i32
    }
    ```
  }];
  let arguments = (ins Variadic<AnyStaticShapeTensor>:$inits,
                       StaticShapeTensorOf<[Index]>:$offsets, StaticShapeTensorOf<[I1]>:$valid,
                       Variadic<AnyStaticShapeTensor>:$updates, UnitAttr:$unique,
                       OptionalAttr<ConfinedAttr<I64Attr, [IntPositive]>>:$sorted_rows);
  let regions = (region SizedRegion<1>:$combiner);
  let assemblyFormat = [{
    (`unique` $unique^)? $updates `at` $offsets `where` $valid `into` `` `(` $inits `)` attr-dict
    `:` functional-type(operands, results) $combiner
  }];
}

def Kernel_ScanOp : Kernel_StructuredOp<"scan"> {
  let summary = "The inclusive running combination along one dimension";
  let description = [{
    The combiner takes the earlier values and then the later ones; with `reverse`, those at higher
    indices are the earlier. It is associative, but need not be commutative.

    ```mlir
    %sums = kernel.scan %x dimension 1 : (tensor<4x8xf32>) -> tensor<4x8xf32> {
    ^bb0(%a: f32, %b: f32):
      %sum = arith.addf %a, %b : f32
      kernel.yield %sum : f32
    }
    ```
  }];
  let arguments = (ins Variadic<AnyStaticShapeTensor>:$inputs, I64Attr:$dimension,
                       UnitAttr:$reverse);
  let regions = (region SizedRegion<1>:$combiner);
  let assemblyFormat = [{
    (`reverse` $reverse^)? $inputs `dimension` $dimension attr-dict
    `:` functional-type(operands, results) $combiner
  }];
}

def Kernel_SortOp : Kernel_StructuredOp<"sort"> {
  let summary = "Sorts tensors together along their last dimension, stably";
  let description = [{
    The comparator takes one element of each input, then another of each, and says whether the
    first set goes before the second. Results with a shorter last dimension hold the first
    elements of each sorted row.

    ```mlir
    %least = kernel.sort %x : (tensor<4x8xi32>) -> tensor<4x2xi32> {
    ^bb0(%a: i32, %b: i32):
      %less = arith.cmpi slt, %a, %b : i32
      kernel.yield %less : i1
    }
    ```
  }];
  let arguments = (ins Variadic<AnyStaticShapeTensor>:$inputs);
  let regions = (region SizedRegion<1>:$comparator);
  let assemblyFormat = "$inputs attr-dict `:` functional-type(operands, results) $comparator";
}

def Kernel_ShortSortOp : Kernel_StructuredOp<"short_sort"> {
  let summary = "Sorts rows that fit the registers of one block";
  let description = [{
    The elements of the inputs at one position form an item. The comparator is that of
    `kernel.sort`, but it must order any two different items, and put last the item with all bits
    set. Only the first `needed` items of each sorted row are specified. With `bitonic`, each row
    rises and then falls, and its length is a power of two.

    ```mlir
    %sorted = kernel.short_sort %x needed 8 : (tensor<4x8xi32>) -> tensor<4x8xi32> {
    ^bb0(%a: i32, %b: i32):
      %less = arith.cmpi ult, %a, %b : i32
      kernel.yield %less : i1
    }
    ```
  }];
  let arguments = (ins Variadic<StaticShapeTensorOf<[AnySignlessInteger]>>:$inputs,
                       ConfinedAttr<I64Attr, [IntPositive]>:$needed, UnitAttr:$bitonic);
  let regions = (region SizedRegion<1>:$comparator);
  let assemblyFormat = [{
    (`bitonic` $bitonic^)? $inputs `needed` $needed attr-dict
    `:` functional-type(operands, results) $comparator
  }];
}

#endif // HLOGPU_KERNEL_STRUCTURED_OPS
