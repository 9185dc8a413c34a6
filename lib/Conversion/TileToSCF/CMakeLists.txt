hlogpu_library(HloGpuTileToSCF
  AttentionEmitter.cpp BulkEmitter.cpp ChainEmitter.cpp DirectEmitter.cpp
  EpilogueEmitter.cpp ExchangeEmitter.cpp KeyEmitter.cpp LimitEmitter.cpp
  MemoryEmitter.cpp NodeEmitter.cpp PartEmitter.cpp ProductEmitter.cpp ReductionEmitter.cpp
  ResultEmitter.cpp RoleEmitter.cpp ScanEmitter.cpp ScatterEmitter.cpp ThreadBuilder.cpp
  TileEmitter.cpp TileToSCF.cpp TreeLoop.cpp VariantEmitter.cpp
  LINKS HloGpuSchedule)
