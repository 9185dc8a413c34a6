#ifndef HLOGPU_HLO_CONTROL_OPS
#define HLOGPU_HLO_CONTROL_OPS

include "HloGpu/Dialect/Hlo/HloAttrs.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"

def Hlo_ReturnOp : Hlo_Op<"return", [Pure, ReturnLike, Terminator]> {
  let summary = "Ends a region of an `hlo` op";
  let arguments = (ins Variadic<Hlo_Value>:$results);
  let builders = [OpBuilder<(ins), "/* no operands */">];
  let assemblyFormat = "$results attr-dict (`:` type($results)^)?";
}

def Hlo_TupleOp : Hlo_PureOp<"tuple"> {
  let summary = "Groups values";
  let arguments = (ins Variadic<Hlo_Value>:$val);
  let results = (outs Hlo_Tuple:$result);
  let assemblyFormat = "$val attr-dict `:` custom<TupleType>(type($val), type($result))";
  let hasFolder = 1;
}

def Hlo_GetTupleElementOp : Hlo_PureOp<"get_tuple_element"> {
  let summary = "One member of a tuple";
  let arguments = (ins Hlo_Tuple:$operand, ConfinedAttr<I32Attr, [IntNonNegative]>:$index);
  let results = (outs Hlo_Value:$result);
  let assemblyFormat = Hlo_Format<"$operand `[` $index `]`">.text;
  let hasFolder = 1;
}

def Hlo_FusionOp : Hlo_Op<"fusion", [IsolatedFromAbove, RecursiveMemoryEffects]> {
  let summary = "Ops that run as one kernel";
  let description = [{
    The kernel takes its name from `name`. `kind` keeps XLA's label, which decides nothing here.

    ```mlir
    %y = hlo.fusion "square"(%x) {
    ^bb0(%a: tensor<4xf32>):
      %0 = hlo.multiply %a, %a : tensor<4xf32>
      hlo.return %0 : tensor<4xf32>
    } : (tensor<4xf32>) -> tensor<4xf32>
    ```
  }];
  let arguments = (ins Variadic<Hlo_Value>:$inputs, StrAttr:$name, OptionalAttr<StrAttr>:$kind);
  let results = (outs Variadic<Hlo_Value>:$results);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    $name `(` $inputs `)` (`kind` `=` $kind^)? attr-dict-with-keyword $body `:`
    functional-type(operands, results)
  }];
  let hasRegionVerifier = 1;
}

def Hlo_WhileOp : Hlo_Op<"while", [RecursiveMemoryEffects, Hlo_Inferred]> {
  let summary = "Repeats `body` on a state while `cond` holds; both may use values from outside";
  let description = [{
    ```mlir
    %last = hlo.while(%i = %zero) : tensor<i32> cond {
      %more = hlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
      hlo.return %more : tensor<i1>
    } do {
      %next = hlo.add %i, %one : tensor<i32>
      hlo.return %next : tensor<i32>
    }
    ```
  }];
  let arguments = (ins Variadic<Hlo_Value>:$inits);
  let results = (outs Variadic<Hlo_Value>:$results);
  let regions = (region SizedRegion<1>:$cond, SizedRegion<1>:$body);
  let hasCustomAssemblyFormat = 1;
}

def Hlo_IfOp : Hlo_Op<"if", [RecursiveMemoryEffects]> {
  let summary = "Runs one of two regions, which take no arguments and use values from outside";
  let arguments = (ins Hlo_PredTensor:$pred);
  let results = (outs Variadic<Hlo_Value>:$results);
  let regions = (region SizedRegion<1>:$true_branch, SizedRegion<1>:$false_branch);
  let hasRegionVerifier = 1;
}

def Hlo_CaseOp : Hlo_Op<"case", [RecursiveMemoryEffects]> {
  let summary = "Runs the region that `index` names, or the last one if it names none";
  let arguments = (ins Hlo_IntTensor:$index);
  let results = (outs Variadic<Hlo_Value>:$results);
  let regions = (region VariadicRegion<SizedRegion<1>>:$branches);
  let hasRegionVerifier = 1;
}

def Hlo_OptimizationBarrierOp : Hlo_PureOp<"optimization_barrier"> {
  let summary = "Returns its operands; no rewrite looks through it";
  let arguments = (ins Variadic<Hlo_Value>:$inputs);
  let results = (outs Variadic<Hlo_Value>:$results);
  let assemblyFormat = [{
    attr-dict ($inputs^ `:` custom<PairwiseType>(type($inputs), type($results))):(`(` `)`)?
  }];
}

def Hlo_AfterAllOp : Hlo_Op<"after_all", [Pure]> {
  let summary = "A token that follows all of its operands";
  let arguments = (ins Variadic<Hlo_Value>:$inputs);
  let results = (outs Hlo_Token:$result);
  let assemblyFormat = [{
    $inputs attr-dict `:` custom<TokenType>(ref($inputs), type($inputs), type($result))
  }];
}

def Hlo_AddDependencyOp : Hlo_PureOp<"add_dependency"> {
  let summary = "Returns `operand` once `token` is ready";
  let arguments = (ins Hlo_Value:$operand, Hlo_Value:$token);
  let results = (outs Hlo_Value:$result);
  let assemblyFormat = Hlo_Format<"operands">.text;
}

def Hlo_DomainOp : Hlo_PureOp<"domain"> {
  let summary = "Returns its operand; marks a border between shardings";
  let arguments = (ins Hlo_Value:$operand);
  let results = (outs Hlo_Value:$result);
  let assemblyFormat = Hlo_Format<"operands">.text;
}

def Hlo_CustomCallOp : Hlo_Op<"custom_call", [DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Calls a function that the program does not hold";
  let description = [{
    ```mlir
    hlo.custom_call @check.expect_eq(%found, %expected) {has_side_effect = true}
        : (tensor<4xi32>, tensor<4xi32>) -> ()
    ```
  }];
  let arguments = (ins Variadic<Hlo_Value>:$inputs, StrAttr:$call_target_name,
                       DefaultValuedOptionalAttr<BoolAttr, "false">:$has_side_effect,
                       OptionalAttr<AnyAttrOf<[StrAttr, DictionaryAttr]>>:$backend_config,
                       OptionalAttr<I32Attr>:$api_version,
                       OptionalAttr<FlatSymbolRefArrayAttr>:$called_computations,
                       OptionalAttr<ArrayAttr>:$operand_layouts,
                       OptionalAttr<ArrayAttr>:$result_layouts,
                       OptionalAttr<ArrayAttr>:$output_operand_aliases);
  let results = (outs Variadic<Hlo_Value>:$results);
  let assemblyFormat = Hlo_Format<"custom<SymbolName>($call_target_name) `(` $inputs `)`">.text;
}

def Hlo_OpaqueOp : Hlo_Op<"opaque"> {
  let summary = "An instruction that reads and prints back, but cannot be compiled";
  let description = [{
    These talk to a host or another device (`infeed`, `send`), or have no lowering (`scaled-dot`).
  }];
  let arguments = (ins Variadic<Hlo_Value>:$inputs, StrAttr:$opcode);
  let results = (outs Variadic<Hlo_Value>:$results);
  let assemblyFormat = Hlo_Format<"$opcode `(` $inputs `)`">.text;
}

#endif // HLOGPU_HLO_CONTROL_OPS
