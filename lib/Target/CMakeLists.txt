hlogpu_library(HloGpuTargetInfo TargetInfo.cpp)
add_subdirectory(CodeGen)
add_subdirectory(Plan)
