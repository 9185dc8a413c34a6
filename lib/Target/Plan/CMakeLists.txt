hlogpu_library(HloGpuPlanExport BufferAssignment.cpp LibraryCalls.cpp PlanExport.cpp Signature.cpp
  LINKS HloGpuHloDialect HloGpuKernelDialect HloGpuLibraryDialect HloGpuPlan)
