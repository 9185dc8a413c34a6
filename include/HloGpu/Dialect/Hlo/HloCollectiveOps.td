#ifndef HLOGPU_HLO_COLLECTIVE_OPS
#define HLOGPU_HLO_COLLECTIVE_OPS

include "HloGpu/Dialect/Hlo/HloAttrs.td"

// Result `i` comes from operand `i` of the devices in a group; for one device, it is that operand.
def Hlo_Collective : Hlo_Trait<"Collective">;

class Hlo_CollectiveOp<string mnemonic, dag attributes = (ins), list<Trait> traits = []>
    : Hlo_Op<mnemonic, !listconcat([Hlo_Collective], traits)> {
  let arguments = !con((ins Variadic<Hlo_Tensor>:$inputs), attributes,
                       (ins OptionalAttr<I64ElementsAttr>:$replica_groups,
                            OptionalAttr<Hlo_ChannelHandle>:$channel_handle,
                            UnitAttr:$use_global_device_ids));
  let results = (outs Variadic<Hlo_Tensor>:$results);
  let hasRegionVerifier = 1;
}

def Hlo_AllReduceOp : Hlo_CollectiveOp<"all_reduce", (ins), [IsolatedFromAbove]> {
  let summary = "Combines the operands of a group's devices, element by element";
  let regions = (region SizedRegion<1>:$computation);
}

def Hlo_ReduceScatterOp
    : Hlo_CollectiveOp<"reduce_scatter", (ins I64Attr:$scatter_dimension), [IsolatedFromAbove]> {
  let summary = "An `all_reduce` of which each device keeps one part";
  let regions = (region SizedRegion<1>:$computation);
}

def Hlo_AllGatherOp : Hlo_CollectiveOp<"all_gather", (ins I64Attr:$all_gather_dim)> {
  let summary = "Concatenates the operands of a group's devices";
}

def Hlo_AllToAllOp : Hlo_CollectiveOp<"all_to_all",
    (ins OptionalAttr<I64Attr>:$split_dimension, OptionalAttr<I64Attr>:$concat_dimension,
         OptionalAttr<I64Attr>:$split_count)> {
  let summary = "Sends one part of the operand, or one operand, to each device of a group";
}

def Hlo_CollectiveBroadcastOp : Hlo_CollectiveOp<"collective_broadcast"> {
  let summary = "The operand of a group's first device";
}

def Hlo_CollectivePermuteOp
    : Hlo_CollectiveOp<"collective_permute", (ins I64ElementsAttr:$source_target_pairs)> {
  let summary = "Sends the operand from sources to targets; a device that is no target gets zeros";
}

class Hlo_IdOp<string mnemonic> : Hlo_PureOp<mnemonic> {
  let results = (outs Hlo_IntTensor:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
}

def Hlo_ReplicaIdOp : Hlo_IdOp<"replica_id"> { let summary = "The number of this replica"; }
def Hlo_PartitionIdOp : Hlo_IdOp<"partition_id"> { let summary = "The number of this partition"; }

def Hlo_AsyncStartOp : Hlo_Op<"async_start", [IsolatedFromAbove]> {
  let summary = "Starts a computation, whose value `async_done` takes";
  let description = [{
    The result is a handle, of the type that XLA gives it. With `short_form`, the body is one op
    and XLA's text names the pair after it, as in `all-reduce-start` and `all-reduce-done`.
  }];
  let arguments = (ins Variadic<Hlo_Value>:$inputs, UnitAttr:$short_form);
  let results = (outs Hlo_Value:$handle);
  let regions = (region SizedRegion<1>:$body);
  let hasRegionVerifier = 1;
}

def Hlo_AsyncUpdateOp : Hlo_Op<"async_update", [Hlo_Inferred]> {
  let summary = "Passes on the handle of a running computation";
  let arguments = (ins Hlo_Value:$handle);
  let results = (outs Hlo_Value:$result);
  let assemblyFormat = Hlo_Format<"operands">.text;
}

def Hlo_AsyncDoneOp : Hlo_Op<"async_done"> {
  let summary = "Waits for the computation that `async_start` began";
  let arguments = (ins Hlo_Value:$handle);
  let results = (outs Variadic<Hlo_Value>:$results);
  let assemblyFormat = Hlo_Format<"operands">.text;
  let hasVerifier = 1;
  let extraClassDeclaration = [{ AsyncStartOp getStart(); }];
}

#endif // HLOGPU_HLO_COLLECTIVE_OPS
