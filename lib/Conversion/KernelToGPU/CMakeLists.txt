hlogpu_library(HloGpuKernelToGPU BlockBuilder.cpp KernelToGPU.cpp Steps.cpp
  LINKS HloGpuKernelDialect HloGpuTargetInfo)
