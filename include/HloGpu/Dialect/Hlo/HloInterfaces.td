#ifndef HLOGPU_HLO_INTERFACES
#define HLOGPU_HLO_INTERFACES

include "mlir/IR/OpBase.td"

def Hlo_Windowed : OpInterface<"WindowedOp"> {
  let cppNamespace = "::hlogpu::hlo";
  let description = "An op that slides a window over its operand.";
  let methods = [InterfaceMethod<"The window, with defaults in place of absent attributes.",
                                 "::hlogpu::hlo::Window", "getWindow">];
}

#endif // HLOGPU_HLO_INTERFACES
