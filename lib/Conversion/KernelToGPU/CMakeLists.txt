hlogpu_library(HloGpuKernelToGPU BlockBuilder.cpp KernelToGPU.cpp Network.cpp
  PersistLoops.cpp Phases.cpp Steps.cpp
  LINKS HloGpuHloDialect HloGpuKernelDialect HloGpuTargetInfo)
