#ifndef HLOGPU_KERNEL_MATRIX_OPS
#define HLOGPU_KERNEL_MATRIX_OPS

include "HloGpu/Dialect/Kernel/KernelBase.td"

// A block keeps all its tiles in one array of shared memory, as integers of their width.
def Kernel_Tiles : MemRefRankOf<[AnySignlessInteger], [1]>;

def Kernel_MmaOp : Kernel_Op<"mma", [AllTypesMatch<["sums", "result"]>]> {
  let summary = "Adds the product of two tiles to sums that the threads of a block hold";
  let description = [{
    The `tiling` gives the sizes and the matrix unit, and with them the rows and columns that each
    thread holds; `sums` has those in row-major order. `lhs` (rows by depth) and `rhs` (columns by
    depth) are where two swizzled tiles of `element` start in `tiles`. The depth is contiguous in
    each, unless it is `transposed`. `lhs` may also be a vector, laid out like the sums of one
    column of warps. A unit other than `fma` rounds f32 factors to TF32.

    An `async` step may go on after the op. Until a `kernel.await_mma` has ended it, its tiles must
    stay as they are, and its result may only be the `sums` of another such step.

    ```mlir
    %c = kernel.mma %sums, %tiles[%a, %b] bf16
        <unit = mma_sync, rows = 32, columns = 32, depth = 64, row_warps = 2> {rhs_transposed}
        : vector<16xf32>, memref<4096xi16, #gpu.address_space<workgroup>>, index
    ```
  }];
  let arguments = (ins FixedVectorOfRank<[1]>:$sums, Kernel_Tiles:$tiles,
                       AnyTypeOf<[Index, FixedVectorOfRank<[1]>]>:$lhs, Index:$rhs,
                       TypeAttr:$element, Kernel_TilingAttr:$tiling,
                       UnitAttr:$lhs_transposed, UnitAttr:$rhs_transposed, UnitAttr:$async);
  let results = (outs FixedVectorOfRank<[1]>:$result);
  let assemblyFormat = [{
    $sums `,` $tiles `[` $lhs `,` $rhs `]` $element ` ` `` $tiling attr-dict
    `:` type($sums) `,` type($tiles) `,` type($lhs)
  }];
  let hasVerifier = 1;
}

def Kernel_AwaitMmaOp : Kernel_Op<"await_mma", [RangedTypesMatchWith<
    "the results have the types of the sums", "sums", "results", "llvm::make_range($_self.begin(), $_self.end())">]> {
  let summary = "Waits for the warp's `async` matrix steps, but for the `pending` latest ones";
  let description = [{
    It passes on the `sums` of the steps that have ended, which any op may then use.

    ```mlir
    %done = kernel.await_mma pending 0 (%c : vector<64xf32>)
    ```
  }];
  let arguments = (ins Variadic<FixedVectorOfRankAndType<[1], [F32, I32]>>:$sums,
                       ConfinedAttr<I32Attr, [IntNonNegative]>:$pending);
  let results = (outs Variadic<FixedVectorOfRank<[1]>>:$results);
  let assemblyFormat = "`pending` $pending (` ` `(` $sums^ `:` type($sums) `)`)? attr-dict";
}

def Kernel_WarpMmaOp : Kernel_Op<"warp_mma", [AllTypesMatch<["sums", "result"]>,
                                              AllElementTypesMatch<["lhs", "rhs"]>]> {
  let summary = "Adds the product of two tiles in the registers of a warp to its sums";
  let description = [{
    The `tiling` is that of one warp of `mma_sync`, and `sums` lie as for `kernel.mma`. Lane `l` has
    the rows `l / 4 + 8 i` in `lhs` and the columns `l / 4 + 8 j` in `rhs`, each with the same
    quarter of the depth, in any order. The other lanes with the same `l / 4` have the rest of it.

    ```mlir
    %c = kernel.warp_mma %sums, %a, %b <unit = mma_sync, rows = 16, columns = 32, depth = 16>
        : vector<16xf32>, vector<8xbf16>, vector<16xbf16>
    ```
  }];
  let arguments = (ins FixedVectorOfRank<[1]>:$sums, FixedVectorOfRank<[1]>:$lhs,
                       FixedVectorOfRank<[1]>:$rhs, Kernel_TilingAttr:$tiling);
  let results = (outs FixedVectorOfRank<[1]>:$result);
  let assemblyFormat = [{
    $sums `,` $lhs `,` $rhs ` ` `` $tiling attr-dict `:` type($sums) `,` type($lhs) `,` type($rhs)
  }];
  let hasVerifier = 1;
}

def Kernel_CopyOp : Kernel_Op<"copy"> {
  let summary = "Starts to copy 4, 8 or 16 aligned bytes into shared memory";
  let description = [{
    Unless `valid` holds, it reads nothing and writes zeros. The elements have arrived after a
    `kernel.commit` and a `kernel.publish` that waits for it.

    ```mlir
    kernel.copy 8 of %x[%i] to %tiles[%j] if %valid
        : memref<512xbf16>, memref<4096xi16, #gpu.address_space<workgroup>>
    ```
  }];
  let arguments = (ins MemRefRankOf<[AnySignlessInteger, AnyFloat], [1]>:$source, Index:$offset,
                       Kernel_Tiles:$tiles, Index:$slot, I1:$valid, I64Attr:$count);
  let assemblyFormat = [{
    $count `of` $source `[` $offset `]` `to` $tiles `[` $slot `]` `if` $valid attr-dict
    `:` type($source) `,` type($tiles)
  }];
  let hasVerifier = 1;
}

def Kernel_CommitOp : Kernel_Op<"commit"> {
  let summary = "Makes a group of the copies that the thread has started since the last one";
  let assemblyFormat = "attr-dict";
}

def Kernel_PublishOp : Kernel_Op<"publish"> {
  let summary = "A barrier after which a matrix unit may read the tiles that are filled";
  let description = [{
    Each thread first waits for its copies, but for the `pending` latest groups.

    ```mlir
    kernel.publish to wgmma pending 1
    ```
  }];
  let arguments = (ins Kernel_MatrixUnit:$unit, ConfinedAttr<I32Attr, [IntNonNegative]>:$pending);
  let assemblyFormat = "`to` $unit `pending` $pending attr-dict";
}

#endif // HLOGPU_KERNEL_MATRIX_OPS
