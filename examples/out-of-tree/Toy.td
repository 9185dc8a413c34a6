include "HloGpu/Dialect/Hlo/HloBase.td"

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
