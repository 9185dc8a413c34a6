#ifndef HLOGPU_KERNEL_STEP_OPS
#define HLOGPU_KERNEL_STEP_OPS

include "HloGpu/Dialect/Kernel/KernelBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

// Steps declare no effects, so no pass moves or drops one: all threads must reach it together.

def Kernel_ReduceOp : Kernel_Op<"reduce", [SameOperandsShape, RangedTypesMatchWith<
    "results have the types of the inputs", "inputs", "outputs", "$_self">]> {
  let summary = "Combines values across threads and gives each of them the result";
  let description = [{
    A group is `threads` threads whose numbers lie `stride` apart, in each of `cluster` blocks.
    Both `threads` and `stride` are powers of two. The combiner takes two sets of scalars; vector
    operands are combined element by element. The order is fixed, so results repeat.

    ```mlir
    %sum = kernel.reduce %x threads 256 stride 1 : f32 {
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      kernel.yield %c : f32
    }
    ```
  }];
  let arguments = (ins Variadic<AnyType>:$inputs, I64Attr:$threads, I64Attr:$stride,
                       DefaultValuedAttr<I64Attr, "1">:$cluster);
  let results = (outs Variadic<AnyType>:$outputs);
  let regions = (region SizedRegion<1>:$combiner);
  let assemblyFormat = [{
    $inputs `threads` $threads `stride` $stride attr-dict `:` type($inputs) $combiner
  }];
  let hasRegionVerifier = 1;
}

def Kernel_PrefixOp : Kernel_Op<"prefix", [SameOperandsShape, SameVariadicResultSize,
    RangedTypesMatchWith<"prefixes have the types of the inputs", "inputs", "prefixes", "$_self">,
    RangedTypesMatchWith<"totals have the types of the inputs", "inputs", "totals", "$_self">]> {
  let summary = "Gives each thread the combination of the threads before it, and that of all";
  let description = [{
    Groups and the combiner are those of `kernel.reduce`, but the combiner always takes the
    earlier threads first; with `reverse`, those with higher numbers are the earlier. The prefix of
    a group's earliest thread is unspecified.

    ```mlir
    %before, %all = kernel.prefix %x threads 256 stride 1 : f32 {
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      kernel.yield %c : f32
    }
    ```
  }];
  let arguments = (ins Variadic<AnyType>:$inputs, I64Attr:$threads, I64Attr:$stride,
                       UnitAttr:$reverse);
  let results = (outs Variadic<AnyType>:$prefixes, Variadic<AnyType>:$totals);
  let regions = (region SizedRegion<1>:$combiner);
  let assemblyFormat = [{
    (`reverse` $reverse^)? $inputs `threads` $threads `stride` $stride attr-dict `:` type($inputs)
    $combiner
  }];
  let hasRegionVerifier = 1;
}

def Kernel_NetworkOp : Kernel_Op<"network", [SameOperandsShape, RangedTypesMatchWith<
    "results have the types of the inputs", "inputs", "outputs", "$_self">]> {
  let summary = "Sorts the items that a group of threads holds";
  let description = [{
    Groups are those of `kernel.reduce`; the comparator, `needed` and `bitonic` are those of
    `kernel.short_sort`. Each thread holds a power of two of items. The threads take `vector`
    positions each in turn, so item `i` of thread `t` has the position
    `(i / vector * threads + t) * vector + i % vector`.

    ```mlir
    %sorted = kernel.network %x threads 32 stride 1 vector 4 needed 256 : vector<8xi32> {
    ^bb0(%a: i32, %b: i32):
      %less = arith.cmpi ult, %a, %b : i32
      kernel.yield %less : i1
    }
    ```
  }];
  let arguments = (ins Variadic<AnyType>:$inputs, I64Attr:$threads, I64Attr:$stride,
                       I64Attr:$vector, ConfinedAttr<I64Attr, [IntPositive]>:$needed,
                       UnitAttr:$bitonic);
  let results = (outs Variadic<AnyType>:$outputs);
  let regions = (region SizedRegion<1>:$comparator);
  let assemblyFormat = [{
    (`bitonic` $bitonic^)? $inputs `threads` $threads `stride` $stride `vector` $vector
    `needed` $needed attr-dict `:` type($inputs) $comparator
  }];
  let hasRegionVerifier = 1;
}

def Kernel_ExchangeOp : Kernel_Op<"exchange", [AllElementTypesMatch<["input", "output"]>]> {
  let summary = "Hands values from one arrangement of a block's threads to another";
  let description = [{
    The threads fill a tile of `size` slots: each puts element `i` of `input` into slot
    `write_base + write_offsets[i]`. Then each takes its result from the slots
    `read_base + read_offsets[i]`. In a loop, a barrier must follow it.

    ```mlir
    %column = kernel.exchange %row write %a [0, 1] read %b [0, 33] size 1056
        : vector<2xf32> -> vector<2xf32>
    ```
  }];
  let arguments = (ins FixedVectorOfRank<[1]>:$input,
                       Index:$write_base, DenseI64ArrayAttr:$write_offsets,
                       Index:$read_base, DenseI64ArrayAttr:$read_offsets, I64Attr:$size);
  let results = (outs FixedVectorOfRank<[1]>:$output);
  let assemblyFormat = [{
    $input `write` $write_base $write_offsets `read` $read_base $read_offsets `size` $size
    attr-dict `:` type($input) `->` type($output)
  }];
  let hasVerifier = 1;
}

def Kernel_MatchOp : Kernel_Op<"match"> {
  let summary = "Finds the lanes of a warp that have the same value";
  let description = [{
    The result is as wide as the warp. Its bit `i` is set if lane `i` has the same value as this
    one. All values are below 2 to the power of `bits`.

    ```mlir
    %peers = kernel.match %digit bits 8 : i32
    ```
  }];
  let arguments = (ins I32:$value, ConfinedAttr<I64Attr, [IntPositive, IntMaxValue<31>]>:$bits);
  let results = (outs AnyTypeOf<[I32, I64]>:$lanes);
  let assemblyFormat = "$value `bits` $bits attr-dict `:` type($lanes)";
}

def Kernel_AtomicAddOp : Kernel_Op<"atomic_add", [AllElementTypesMatch<["value", "buffer"]>]> {
  let summary = "Adds a vector to neighbouring elements of a kernel's argument, each atomically";
  let description = [{
    `index` is a multiple of the vector's length. The vector has 4, 8 or 16 bytes.

    ```mlir
    kernel.atomic_add %row, %table[%i] : vector<4xf32>, memref<1024xf32>
    ```
  }];
  let arguments = (ins AnyTypeOf<[FixedVectorOfLengthAndType<[2, 4, 8], [F16, BF16]>,
                                  FixedVectorOfLengthAndType<[2, 4], [F32]>]>:$value,
                       MemRefRankOf<[F16, BF16, F32], [1]>:$buffer, Index:$index);
  let assemblyFormat = "$value `,` $buffer `[` $index `]` attr-dict `:` type($value) `,` type($buffer)";
}

def Kernel_LookupOp : Kernel_Op<"lookup", [NoMemoryEffect]> {
  let summary = "One entry of a constant table";
  let description = [{
    `number` is below the length of the table, which is data and not code.

    ```mlir
    %size = kernel.lookup [4096, 700, 12][%tensor]
    ```
  }];
  let arguments = (ins DenseI64ArrayAttr:$table, Index:$number);
  let results = (outs Index:$entry);
  let assemblyFormat = "$table `` `[` $number `]` attr-dict";
}

def Kernel_PickOp : Kernel_Op<"pick", [NoMemoryEffect]> {
  let summary = "One of several buffers";
  let description = [{
    `number` is below the number of buffers. Where all are arguments of the kernel, a GPU reads the
    pointer from among those, so the code does not grow with their number.

    ```mlir
    %x = kernel.pick [%a, %b][%tensor] : memref<4096xf32>, memref<700xf32> -> memref<?xf32>
    ```
  }];
  let arguments = (ins Variadic<MemRefRankOf<[AnyType], [1]>>:$buffers, Index:$number);
  let results = (outs MemRefRankOf<[AnyType], [1]>:$buffer);
  let assemblyFormat = [{
    `[` $buffers `]` `` `[` $number `]` attr-dict `:` type($buffers) `->` type($buffer)
  }];
  let hasVerifier = 1;
}

def Kernel_SignalOp : Kernel_Op<"signal"> {
  let summary = "Adds one to a counter, after the writes that the thread has made or seen";
  let description = [{
    An atomic addition with acquire and release order across the device. The result is the
    counter's old value; where nothing uses it, the addition only releases.
  }];
  let arguments = (ins MemRefRankOf<[I32], [1]>:$counters, Index:$index);
  let results = (outs I32:$old);
  let assemblyFormat = "$counters `[` $index `]` attr-dict `:` type($counters)";
}

def Kernel_AwaitOp : Kernel_Op<"await"> {
  let summary = "Waits until a counter has reached a value";
  let description = [{
    Afterwards the thread sees the writes that came before each `kernel.signal` on that counter.
    Counters wrap around, so it is their signed difference from `value` that must not be negative.

    In a `kernel.dispatch`, a block may wait for blocks with lower numbers. In a `gpu.func`, it may
    wait for blocks that have started; and for any block if the launch is cooperative, or if fewer
    than 8 blocks ever wait.
  }];
  let arguments = (ins MemRefRankOf<[I32], [1]>:$counters, Index:$index, I32:$value);
  let assemblyFormat = "$counters `[` $index `]` `reaches` $value attr-dict `:` type($counters)";
}

def Kernel_ClusterBarrierOp : Kernel_Op<"cluster_barrier"> {
  let summary = "A barrier for all threads of all blocks in a cluster";
  let description = [{
    Afterwards each thread sees what the others wrote before it, in any block's shared memory,
    and with `all_memory` in the kernel's arguments too.
  }];
  let arguments = (ins UnitAttr:$all_memory);
  let assemblyFormat = "(`all_memory` $all_memory^)? attr-dict";
}

def Kernel_ClusterLoadOp : Kernel_Op<"cluster_load", [TypesMatchWith<
    "the result has the buffer's element type", "buffer", "value",
    "::llvm::cast<::mlir::MemRefType>($_self).getElementType()">]> {
  let summary = "Reads from the shared memory of a block in the same cluster";
  let description = [{
    `buffer` is a workgroup attribution, and `rank` is the other block's number modulo the size of
    the cluster. One `kernel.cluster_barrier` must separate this read from the write, and another
    from that block's exit.

    ```mlir
    %x = kernel.cluster_load %partial[%i] from %rank : memref<8xf32, #gpu.address_space<workgroup>>
    ```
  }];
  let arguments = (ins MemRefRankOf<[AnySignlessInteger, AnyFloat], [1]>:$buffer,
                       Index:$index, Index:$rank);
  let results = (outs AnyType:$value);
  let assemblyFormat = "$buffer `[` $index `]` `from` $rank attr-dict `:` type($buffer)";
}

#endif // HLOGPU_KERNEL_STEP_OPS
