hlogpu_library(HloGpuReference Interfaces.cpp KernelToLoops.cpp Reference.cpp Widen.cpp
  LINKS HloGpuKernelDialect HloGpuLibraryDialect)
