hlogpu_library(HloGpuPlanExport BufferAssignment.cpp PlanExport.cpp Signature.cpp
  LINKS HloGpuHloDialect HloGpuKernelDialect HloGpuPlan)
