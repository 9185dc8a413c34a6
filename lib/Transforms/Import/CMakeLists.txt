hlogpu_tablegen(Transforms/Import/Passes.td Passes.h.inc "-gen-pass-decls -name HloGpuImport")
hlogpu_library(HloGpuImport
  BatchTiles.cpp Buffers.cpp DecomposeLinalg.cpp ImportLinalg.cpp Programs.cpp SelectFunction.cpp
  LINKS HloGpuHloDialect HloGpuHloTransforms)
