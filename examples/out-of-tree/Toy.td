include "HloGpu/Dialect/Hlo/HloBase.td"
include "mlir/Dialect/Linalg/IR/LinalgInterfaces.td"

def Toy_Dialect : Dialect {
  let name = "toy";
  let cppNamespace = "::toy";
}

def Toy_SwishOp : Op<Toy_Dialect, "swish", [Pure, SameOperandsAndResultType]> {
  let summary = "x * logistic(x)";
  let arguments = (ins Hlo_FloatTensor:$x);
  let results = (outs Hlo_FloatTensor:$result);
  let assemblyFormat = "$x attr-dict `:` type($x)";
}

def Toy_SquareOp : Op<Toy_Dialect, "square", [Pure, SameOperandsAndResultType,
    DeclareOpInterfaceMethods<AggregatedOpInterface, ["decomposeOperation"]>]> {
  let summary = "x * x, as a tensor op that says itself by upstream's ops";
  let arguments = (ins RankedTensorOf<[F32]>:$x);
  let results = (outs RankedTensorOf<[F32]>:$result);
  let assemblyFormat = "$x attr-dict `:` type($x)";
}

def Toy_MirrorOp : Op<Toy_Dialect, "mirror", [Pure]> {
  let summary = "The bits in the opposite order, as a scalar op with its own lowering to LLVM";
  let arguments = (ins I32:$x);
  let results = (outs I32:$result);
  let assemblyFormat = "$x attr-dict";
}
