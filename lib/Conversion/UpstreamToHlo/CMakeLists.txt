hlogpu_library(HloGpuUpstreamToHlo
  Contractions.cpp Control.cpp Importer.cpp Moves.cpp Nest.cpp Pointwise.cpp Reads.cpp
  Reductions.cpp Shapes.cpp Sizes.cpp Unbounded.cpp UpstreamToHlo.cpp
  LINKS HloGpuHloDialect HloGpuHloTransforms HloGpuImport HloGpuStableHloToHlo)
