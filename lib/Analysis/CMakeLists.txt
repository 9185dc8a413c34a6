hlogpu_library(HloGpuAnalysis
  Demands.cpp Factors.cpp FloatRanges.cpp IndexAlgebra.cpp KernelPlan.cpp KeyRanges.cpp Leaks.cpp Limits.cpp
  LoopLayout.cpp LoopReader.cpp ProductPlan.cpp ProductReader.cpp ScalarGraph.cpp ScalarReader.cpp
  StageReader.cpp Streams.cpp
  LINKS HloGpuKernelDialect HloGpuTargetInfo)
