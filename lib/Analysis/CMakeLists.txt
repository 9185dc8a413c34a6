hlogpu_library(HloGpuAnalysis
  CostModel.cpp Demands.cpp DependentReductions.cpp
  IndexAlgebra.cpp KernelPlan.cpp OrderSchedules.cpp Parts.cpp FlatParts.cpp ReducingParts.cpp ScalarGraph.cpp ScalarReader.cpp
  MapSchedules.cpp ReductionSchedules.cpp Scheduler.cpp StageReader.cpp Streams.cpp Twins.cpp Versions.cpp
  Stencils.cpp
  Limits.cpp
  LoopReader.cpp Scatters.cpp
  FactorReader.cpp KeyRanges.cpp ProductCost.cpp ProductReader.cpp Products.cpp Tilings.cpp
  LINKS HloGpuKernelDialect HloGpuTargetInfo)
