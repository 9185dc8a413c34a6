hlogpu_library(HloGpuTileTransforms
  Rewrites.cpp UpdateInPlace.cpp
  LINKS HloGpuSchedule)
