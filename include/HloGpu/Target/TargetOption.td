#ifndef HLOGPU_TARGET_OPTION
#define HLOGPU_TARGET_OPTION

include "mlir/Pass/PassBase.td"

def TargetOption : Option<"target", "target", "std::string", [{"sm_90a"}],
                          "The GPU, `host`, or a CPU triple">;

/// What the scheduler needs to know. All passes that consult it must get the same values.
defvar SchedulerOptions = [
  TargetOption,
  Option<"maxUnroll", "max-unroll", "unsigned", "0",
         "The most elements that a thread takes in one step; 0 sets no limit">,
  Option<"deterministic", "deterministic", "bool", "false",
         "Avoid atomics whose order shows in the results">
];

#endif // HLOGPU_TARGET_OPTION
