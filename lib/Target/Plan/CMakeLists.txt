hlogpu_library(HloGpuPlanExport Aliases.cpp BufferAssignment.cpp LibraryCalls.cpp PlanExport.cpp Signature.cpp
  StepOrder.cpp
  LINKS HloGpuHloDialect HloGpuKernelDialect HloGpuLibraryDialect HloGpuPlan)
