hlogpu_library(HloGpuMathTransforms Bytes.cpp Division.cpp ExpandMath.cpp)
