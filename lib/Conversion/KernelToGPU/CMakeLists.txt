hlogpu_library(HloGpuKernelToGPU BlockBuilder.cpp KernelToGPU.cpp Network.cpp Steps.cpp
  LINKS HloGpuKernelDialect HloGpuTargetInfo)
