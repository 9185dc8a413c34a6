hlogpu_library(HloGpuTargetInfo TargetInfo.cpp)
