hlogpu_library(HloGpuReference KernelToLoops.cpp Reference.cpp Widen.cpp
  LINKS HloGpuKernelDialect HloGpuLibraryDialect)
