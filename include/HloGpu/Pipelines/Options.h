#ifndef HLOGPU_PIPELINES_OPTIONS_H
#define HLOGPU_PIPELINES_OPTIONS_H

#include "mlir/Pass/PassOptions.h"

namespace hlogpu {

/// The options of `hlogpu-pipeline`, which are also the flags of both tools.
struct PipelineOptions : mlir::PassPipelineOptions<PipelineOptions> {
  using desc = llvm::cl::desc;

  Option<std::string> target{*this, "target", llvm::cl::init("sm_90a"),
                             desc("sm_80 ... sm_120, gfx90a, gfx942, gfx950, gfx1100, host, or a "
                                  "CPU triple")};
  Option<bool> ftz{*this, "ftz", desc("Flush f32 subnormals to zero")};
  Option<unsigned> maxUnroll{*this, "max-unroll",
                             desc("The most elements per thread and step; 0 sets no limit")};
  Option<bool> deterministic{*this, "deterministic", desc("Never combine floats through atomics")};
  ListOption<std::string> disablePasses{*this, "disable-passes",
                                        desc("Optional passes to leave out, or 'all'")};

  /// Makes each option a flag of this process. For tools only.
  void registerAsFlags(llvm::cl::OptionCategory &category);
};

} // namespace hlogpu

#endif // HLOGPU_PIPELINES_OPTIONS_H
