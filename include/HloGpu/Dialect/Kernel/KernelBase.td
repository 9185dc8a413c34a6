#ifndef HLOGPU_KERNEL_BASE
#define HLOGPU_KERNEL_BASE

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"

def Kernel_Dialect : Dialect {
  let name = "kernel";
  let cppNamespace = "::hlogpu::kernel";
  let summary = "Kernels, their schedules and the cooperative steps inside them";
  let description = [{
    Upstream dialects say what one thread computes. This dialect adds the two things around that.

    A kernel is one op of a program on tensors at every level: `kernel.fusion` holds linalg,
    `kernel.dispatch` holds loops over blocks and threads, and `kernel.launch` names a
    `gpu.func`. The program stays in SSA form on tensors to the end, so that liveness, and with
    it the reuse of buffers, can be read straight from the IR.

    A cooperative step, such as `kernel.reduce`, says what the threads of a block compute
    together. Each is expanded once into shuffles, barriers and shared memory, for any warp size.
  }];
  let useDefaultAttributePrinterParser = 1;
}

class Kernel_Op<string mnemonic, list<Trait> traits = []> : Op<Kernel_Dialect, mnemonic, traits>;

class Kernel_Attr<string name, string attrMnemonic> : AttrDef<Kernel_Dialect, name> {
  let mnemonic = attrMnemonic;
}

def Kernel_SplitAttr : Kernel_Attr<"Split", "split"> {
  let summary = "How one axis of a kernel's domain is spread over the machine";
  let description = [{
    From the innermost level outwards: a thread takes `vector` neighbouring positions, `threads`
    threads sit side by side, each does so `steps` times with everything in registers, and
    `cluster` blocks work as one. That tile is repeated `blocks` times across the grid. If this
    does not cover the axis, a serial loop does the rest. Every figure defaults to 1.
  }];
  let parameters = (ins
    DefaultValuedParameter<"int64_t", "1">:$blocks,
    DefaultValuedParameter<"int64_t", "1">:$cluster,
    DefaultValuedParameter<"int64_t", "1">:$steps,
    DefaultValuedParameter<"int64_t", "1">:$threads,
    DefaultValuedParameter<"int64_t", "1">:$vector);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

def Kernel_Numbers : AttrParameter<"::mlir::DenseI64ArrayAttr", "integers in parentheses"> {
  let parser = "parseNumbers($_parser)";
  let printer = [{ $_printer << "(" << $_self.asArrayRef() << ")" }];
}

def Kernel_DomainAttr : Kernel_Attr<"Domain", "domain"> {
  let summary = "The points at which one part of a fusion computes some of its results";
  let description = [{
    The part computes the fusion's `results` with these numbers. It sees their elements, in
    row-major order, as an array of `shape`. The `outer` axis runs over the listed dimensions of
    that array, the last one fastest, and the `inner` axis over the remaining ones.

    If the domain `combines`, it is that of a reduction, scan or sort. The shape is then the number
    of its rows and the number of elements that each row combines. A `batched` domain stands for
    several tensors that get the same work, and has the shape of the largest.

    ```mlir
    #kernel.domain<results = (0), shape = (16384, 4096), outer = (0), combines = true>
    ```
  }];
  let parameters = (ins Kernel_Numbers:$results, Kernel_Numbers:$shape, Kernel_Numbers:$outer,
                        DefaultValuedParameter<"bool", "false">:$combines,
                        DefaultValuedParameter<"bool", "false">:$batched);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

def Kernel_ScheduleAttr : Kernel_Attr<"Schedule", "schedule"> {
  let summary = "How one part of a fusion runs";
  let description = [{
    A part's `domain` has two axes. Neighbouring threads differ along the `inner` one. With
    `exchange`, reads that are contiguous along the `outer` axis are made by neighbouring threads
    too, and handed over through shared memory. Where the domain is left out, `hlogpu-schedule`
    adds one that the splits fit.

    ```mlir
    #kernel.schedule<outer = <blocks = 16384>, inner = <steps = 2, threads = 256, vector = 8>>
    ```
  }];
  let parameters = (ins "SplitAttr":$outer, "SplitAttr":$inner,
                        DefaultValuedParameter<"bool", "false">:$exchange,
                        OptionalParameter<"DomainAttr">:$domain);
  let assemblyFormat = "`<` struct(params) `>`";
}

def Kernel_MatrixUnit : I32EnumAttr<"MatrixUnit", "the instructions that multiply tiles", [
    I32EnumAttrCase<"Fma", 0, "fma">, I32EnumAttrCase<"MmaSync", 1, "mma_sync">,
    I32EnumAttrCase<"Wgmma", 2, "wgmma">, I32EnumAttrCase<"Mfma", 3, "mfma">,
    I32EnumAttrCase<"Wmma", 4, "wmma">, I32EnumAttrCase<"WmmaRdna4", 5, "wmma_rdna4">]> {
  let cppNamespace = "::hlogpu::kernel";
}

def Kernel_TilingAttr : Kernel_Attr<"Tiling", "tiling"> {
  let summary = "How a fusion around a matrix product runs";
  let description = [{
    A block computes `rows` by `columns` results, with `row_warps` by `column_warps` warps. It adds
    `depth` terms to each at a time, and has room for that many `stages` of its operands in shared
    memory. `splits` blocks share each sum. The `unit` is `fma`, for plain instructions, or the
    target's `mma_sync`, `wgmma`, `mfma`, `wmma` or `wmma_rdna4`. In an attention, the rows are the
    queries and the depth runs over the keys. With `bulk`, further warps fill the stages by bulk copies, and
    each block stays for many tiles of the results. With `direct`, the factors go from memory
    straight into registers, in which the `stages` lie too, and `depth_warps` warps share the
    `depth`. With `cluster`, the blocks that share a sum form a cluster.

    The rest needs `bulk`. A block with two `teams` has its warps twice. They take its tiles in
    turn, so one stores its results while the other multiplies. With `multicast_left` or
    `multicast_right`, two blocks form a cluster and fetch each tile of that factor once for both.

    ```mlir
    #kernel.tiling<unit = wgmma, rows = 128, columns = 128, depth = 64, row_warps = 8, stages = 3>
    ```
  }];
  let parameters = (ins EnumParameter<Kernel_MatrixUnit>:$unit,
                        "int64_t":$rows, "int64_t":$columns, "int64_t":$depth,
                        DefaultValuedParameter<"int64_t", "1">:$row_warps,
                        DefaultValuedParameter<"int64_t", "1">:$column_warps,
                        DefaultValuedParameter<"int64_t", "1">:$stages,
                        DefaultValuedParameter<"int64_t", "1">:$splits,
                        DefaultValuedParameter<"bool", "false">:$bulk,
                        DefaultValuedParameter<"bool", "false">:$direct,
                        DefaultValuedParameter<"int64_t", "1">:$depth_warps,
                        DefaultValuedParameter<"bool", "false">:$cluster,
                        DefaultValuedParameter<"int64_t", "1">:$teams,
                        DefaultValuedParameter<"bool", "false">:$multicast_left,
                        DefaultValuedParameter<"bool", "false">:$multicast_right);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

def Kernel_ScheduleArrayAttr : TypedArrayAttrBase<
    AnyAttrOf<[Kernel_ScheduleAttr, Kernel_TilingAttr]>, "one schedule per part, or one tiling">;

#endif // HLOGPU_KERNEL_BASE
