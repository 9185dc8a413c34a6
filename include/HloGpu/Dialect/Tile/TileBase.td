#ifndef HLOGPU_TILE_BASE
#define HLOGPU_TILE_BASE

include "HloGpu/Dialect/Kernel/KernelBase.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Tile_Dialect : Dialect {
  let name = "tile";
  let cppNamespace = "::hlogpu::tile";
  let summary = "What a kernel computes at each point of its domain, and its whole schedule";
  let description = [{
    This is the level between `linalg` and `scf`. The stages of a fusion have been inlined into one
    scalar program for each *part*: slices, transpositions and broadcasts have become the indices
    of loads, and pads and concatenations have become selects. Scalar work is written in `arith`
    and `math`. There are no threads yet. A part's schedule says how its points are spread over
    them, and `convert-tile-to-scf` only follows it.

    An index is a weighted sum of values of type `index`, such as `4096 * %i + %j + -1`. Those
    values are the axes of a part, the counters of loops, and the results of `tile.quotient`,
    `tile.as_index` and `tile.block`. Each has a known range, from which the lowering proves
    alignment and bounds.
  }];
  let dependentDialects = ["::hlogpu::kernel::KernelDialect"];
}

class Tile_Op<string mnemonic, list<Trait> traits = []> : Op<Tile_Dialect, mnemonic, traits>;

def Tile_Scalar : AnyTypeOf<[AnySignlessInteger, AnyFloat]>;
def Tile_Buffer : MemRefRankOf<[AnySignlessInteger, Index, AnyFloat], [1]>;
def Tile_Count : ConfinedAttr<I64Attr, [IntPositive]>;
def Tile_Extents : ConfinedAttr<DenseI64ArrayAttr, [DenseArrayStrictlyPositive<DenseI64ArrayAttr>]>;

#endif // HLOGPU_TILE_BASE
