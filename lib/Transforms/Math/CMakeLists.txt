hlogpu_library(HloGpuMathTransforms Division.cpp ExpandMath.cpp)
