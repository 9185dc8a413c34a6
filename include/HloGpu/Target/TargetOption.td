#ifndef HLOGPU_TARGET_OPTION
#define HLOGPU_TARGET_OPTION

include "mlir/Pass/PassBase.td"

def TargetOption : Option<"target", "target", "std::string", [{"sm_90a"}],
                          "The GPU, `host`, or a CPU triple">;

#endif // HLOGPU_TARGET_OPTION
