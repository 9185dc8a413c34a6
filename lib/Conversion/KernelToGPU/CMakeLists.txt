hlogpu_library(HloGpuKernelToGPU BlockBuilder.cpp ResidentGrid.cpp KernelToGPU.cpp Network.cpp
  PersistLoops.cpp Phases.cpp Steps.cpp
  AmdMatrixSteps.cpp MatrixSteps.cpp NvidiaMatrixSteps.cpp
  LINKS HloGpuHloDialect HloGpuKernelDialect HloGpuTargetInfo)
