hlogpu_library(HloGpuLinalgToSCF
  LinalgToSCF.cpp MemoryEmitter.cpp NodeEmitter.cpp PartEmitter.cpp ReductionEmitter.cpp
  ScanEmitter.cpp ScatterEmitter.cpp ThreadBuilder.cpp
  LINKS HloGpuAnalysis)
