hlogpu_library(HloGpuTileToSCF
  ExchangeEmitter.cpp InPlace.cpp KeyEmitter.cpp LimitEmitter.cpp
  TileToSCF.cpp MemoryEmitter.cpp NodeEmitter.cpp PartEmitter.cpp ReductionEmitter.cpp
  ScanEmitter.cpp ScatterEmitter.cpp ThreadBuilder.cpp
  VariantEmitter.cpp
  AttentionEmitter.cpp BulkEmitter.cpp ProductEmitter.cpp ResultEmitter.cpp TileEmitter.cpp TreeLoop.cpp
  LINKS HloGpuSchedule)
