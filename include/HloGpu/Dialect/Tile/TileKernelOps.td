// A kernel, its parts, and the variants of a part.

#ifndef HLOGPU_TILE_KERNEL_OPS
#define HLOGPU_TILE_KERNEL_OPS

include "HloGpu/Dialect/Tile/TileBase.td"

def Tile_KernelOp : Tile_Op<"kernel",
    [AttrSizedOperandSegments, IsolatedFromAbove, NoMemoryEffect, NoTerminator, SingleBlock,
     DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmBlockArgumentNames"]>]> {
  let summary = "One kernel, as parts over flat buffers";
  let description = [{
    The body takes a row-major buffer for each input and then for each result. The results whose
    numbers `updates` lists start with the contents of the `inits`. Unless `resident_blocks` is 0,
    the kernel's registers are limited so that this many blocks fit one SM.

    ```mlir
    %y = tile.kernel "negate"(%x) : (tensor<1024xf32>) -> tensor<1024xf32> {
    ^bb0(%in: memref<1024xf32>, %out: memref<1024xf32>):
      tile.part [1, 1024] #kernel.schedule<outer = <>, inner = <threads = 256, vector = 4>> {
      ^bb0(%i: index, %j: index):
        %0 = tile.load %in[%j] : memref<1024xf32> -> f32
        %1 = arith.negf %0 : f32
        %2 = tile.index %j : i64
        tile.store %1 to %out[%2] for (%i, %j) : f32 to memref<1024xf32>
      }
    }
    ```
  }];
  let arguments = (ins StrAttr:$name, Variadic<AnyStaticShapeTensor>:$inputs,
                       Variadic<AnyStaticShapeTensor>:$inits,
                       DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$updates,
                       DefaultValuedAttr<ConfinedAttr<I64Attr, [IntNonNegative]>, "0">
                           :$resident_blocks);
  let results = (outs Variadic<AnyStaticShapeTensor>:$outputs);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = [{
    $name `(` $inputs `)` (`into` `(` $inits^ `:` type($inits) `)`)? attr-dict
    `:` functional-type($inputs, $outputs) $bodyRegion
  }];
  let extraClassDeclaration = [{
    /// The type through which the body sees a tensor.
    static ::mlir::MemRefType getBufferType(::mlir::Type tensor);
  }];
  let hasRegionVerifier = 1;
}

def Tile_ScratchOp : Tile_Op<"scratch", [HasParent<"KernelOp">]> {
  let summary = "Device memory through which one part hands values to the part that follows it";
  let results = (outs Res<Tile_Buffer, "", [MemAlloc]>:$buffer);
  let assemblyFormat = "attr-dict `:` type($buffer)";
  let hasVerifier = 1;
}

def Tile_PartOp : Tile_Op<"part",
    [HasParent<"KernelOp">, NoTerminator, SingleBlock, RecursiveMemoryEffects,
     DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmBlockArgumentNames"]>]> {
  let summary = "Work that shares one domain and one schedule";
  let description = [{
    The body runs at each point of the `extents`, and takes its position along each axis. Under a
    `#kernel.schedule` these are the outer and the inner axis. Under a `#kernel.tiling` they are
    the batch, the rows and the columns of the one `tile.product` or `tile.attention` in the body.

    Different parts run in different blocks. One that `follows` the part with that number starts
    when all blocks of that part are done. With `runs_loop`, each thread takes its share of a
    program's loop through all trips. Parts with the same `batch` number do the same work on
    different tensors, and wait for `hlogpu-tile-batch-tensors` to join them.
  }];
  let arguments = (ins Tile_Extents:$extents,
                       AnyAttrOf<[Kernel_ScheduleAttr, Kernel_TilingAttr]>:$schedule,
                       OptionalAttr<I64Attr>:$follows, OptionalAttr<I64Attr>:$batch,
                       UnitAttr:$runs_loop);
  let regions = (region SizedRegion<1>:$bodyRegion);
  let assemblyFormat = "$extents $schedule attr-dict-with-keyword $bodyRegion";
  let hasRegionVerifier = 1;
}

def Tile_MemberOp : Tile_Op<"member", [HasParent<"PartOp">]> {
  let summary = "One of several tensors that a part serves with one copy of its code";
  let description = [{
    The part's body is written for its first member, which is the largest. For each other member,
    the inner axis has that member's `extent`, and its `buffers` stand in for those of the first.
  }];
  let arguments = (ins Tile_Count:$extent, Variadic<Tile_Buffer>:$buffers);
  let assemblyFormat = "$extent `(` $buffers `)` attr-dict `:` type($buffers)";
}

def Tile_VersionOp : Tile_Op<"version", [HasParent<"PartOp">]> {
  let summary = "A schedule for rows that turn out shorter than their bound";
  let description = [{
    A part's versions shorten the same axis, each more than the one before. The kernel runs the
    last one whose `extents` hold the run-time size.
  }];
  let arguments = (ins Tile_Extents:$extents, Kernel_ScheduleAttr:$schedule);
  let assemblyFormat = "$extents qualified($schedule) attr-dict";
}

#endif // HLOGPU_TILE_KERNEL_OPS
