#ifndef HLOGPU_KERNEL_BULK_OPS
#define HLOGPU_KERNEL_BULK_OPS

include "HloGpu/Dialect/Kernel/KernelMatrixOps.td"

// Each mbarrier is one word of shared memory.
def Kernel_Gates : MemRefRankOf<[I64], [1]>;

def Kernel_GateOp : Kernel_Op<"gate"> {
  let summary = "Sets up an mbarrier, through which some warps of a block hand data to others";
  let description = [{
    An mbarrier counts arrivals in rounds, from round 0 on. Each ends with the given number of them. One
    thread sets it up, and a `gpu.barrier` comes before any other use.

    ```mlir
    kernel.gate %mbarriers[%i] for 8 : memref<4xi64, #gpu.address_space<workgroup>>
    ```
  }];
  let arguments = (ins Kernel_Gates:$gates, Index:$index,
                       ConfinedAttr<I32Attr, [IntPositive]>:$arrivals);
  let assemblyFormat = "$gates `[` $index `]` `for` $arrivals attr-dict `:` type($gates)";
}

def Kernel_ArriveOp : Kernel_Op<"arrive"> {
  let summary = "One arrival at an mbarrier, of all lanes of a warp or of one thread `alone`";
  let description = [{
    With `multicast`, the warp arrives at that mbarrier in both blocks of its cluster. With
    `publishes`, a matrix step of a thread that passes it may read what the warp has stored in tiles.
  }];
  let arguments = (ins Kernel_Gates:$gates, Index:$index, UnitAttr:$alone, UnitAttr:$multicast,
                       UnitAttr:$publishes);
  let assemblyFormat = "$gates `[` $index `]` attr-dict `:` type($gates)";
}

def Kernel_PassOp : Kernel_Op<"pass"> {
  let summary = "Waits until a round of an mbarrier has ended";
  let description = [{
    Afterwards, all that the arrivals of that round did before is done. Only the round's `parity`
    is given, so it must be the current one or the one before. Round -1 has always ended.
  }];
  let arguments = (ins Kernel_Gates:$gates, Index:$index, Index:$parity);
  let assemblyFormat = "$gates `[` $index `]` `after` $parity attr-dict `:` type($gates)";
}

def Kernel_TensorMapOp : Kernel_Op<"tensor_map"> {
  let summary = "Describes matrices in memory, and their tiles, to the copy engine";
  let description = [{
    `source` is seen as an array [matrices, lines, length] of `sizes`. Its lines are contiguous, and
    the other two `strides` are multiples of 16 bytes. A tile has the sizes in `tile`. All lanes of
    a warp build the description together. They overwrite the first 128 bytes of `tiles`, and keep
    it in the 256 bytes of `maps` from `slot` on, so the kernel's caller needs to know nothing of it.

    If the op names a `warp`, the others of the block skip the work, and may use the map after a
    barrier. That warp overwrites the 128 bytes with its own number instead. With `multicast`, the
    two blocks of a cluster make the same copies, and each fetches half of the lines for both.
    With `tf32`, the copies may round each f32 to that format.

    ```mlir
    %map = kernel.tensor_map %x in %maps[%i] through %tiles
        {sizes = array<i64: 1, 512, 96>, strides = array<i64: 49152, 96>, tile = array<i64: 128, 64>}
        : memref<49152xbf16>, memref<64xi64>, memref<8192xi16, #gpu.address_space<workgroup>>
    ```
  }];
  let arguments = (ins MemRefRankOf<[AnySignlessInteger, AnyFloat], [1]>:$source,
                       MemRefRankOf<[I64], [1]>:$maps, Index:$slot, Kernel_Tiles:$tiles,
                       ConfinedAttr<DenseI64ArrayAttr, [DenseArrayCount<3>]>:$sizes,
                       ConfinedAttr<DenseI64ArrayAttr, [DenseArrayCount<2>]>:$strides,
                       ConfinedAttr<DenseI64ArrayAttr, [DenseArrayCount<2>]>:$tile,
                       OptionalAttr<ConfinedAttr<I32Attr, [IntNonNegative]>>:$warp,
                       UnitAttr:$multicast, UnitAttr:$tf32);
  let results = (outs I64:$map);
  let assemblyFormat = [{
    $source `in` $maps `[` $slot `]` `through` $tiles attr-dict
    `:` type($source) `,` type($maps) `,` type($tiles)
  }];
  let hasVerifier = 1;
}

def Kernel_BulkCopyOp : Kernel_Op<"bulk_copy"> {
  let summary = "Starts to copy a whole tile into shared memory";
  let description = [{
    The tile starts at the three coordinates, and has zeros past the end of its matrix. It lands
    swizzled at `slot` in the tiles of the `kernel.tensor_map`, and then counts as one arrival at
    the mbarrier.

    ```mlir
    kernel.bulk_copy %map[%matrix, %line, %position] to %slot then %mbarriers[%i]
        : memref<4xi64, #gpu.address_space<workgroup>>
    ```
  }];
  let arguments = (ins I64:$map, Index:$matrix, Index:$line, Index:$position, Index:$slot,
                       Kernel_Gates:$gates, Index:$index);
  let assemblyFormat = [{
    $map `[` $matrix `,` $line `,` $position `]` `to` $slot `then` $gates `[` $index `]` attr-dict
    `:` type($gates)
  }];
  let hasVerifier = 1;
}

def Kernel_RegistersOp : Kernel_Op<"registers"> {
  let summary = "Gives each thread of a group of four warps `more` registers, or fewer";
  let description = [{
    They have `count` afterwards. Those that want more wait until others of the block have given
    theirs up.
  }];
  let arguments = (ins ConfinedAttr<I32Attr, [IntMinValue<24>, IntMaxValue<256>]>:$count,
                       UnitAttr:$more);
  let assemblyFormat = "$count attr-dict";
}

def Kernel_ScheduleBarrierOp : Kernel_Op<"schedule_barrier"> {
  let summary = "Keeps the assembler from moving instructions across it";
  let description = [{
    It changes no result. In long code without branches, `ptxas` puts off whatever nothing waits
    for, such as stores and arrivals, until all arithmetic is done.
  }];
  let assemblyFormat = "attr-dict";
}

#endif // HLOGPU_KERNEL_BULK_OPS
