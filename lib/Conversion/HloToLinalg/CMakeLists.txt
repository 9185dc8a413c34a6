hlogpu_library(HloGpuHloToLinalg
  HloToLinalg.cpp
  Indexing.cpp
  Loop.cpp
  Order.cpp
  Reduction.cpp
  Scalar.cpp
  Shape.cpp
  TensorBuilder.cpp
  LINKS HloGpuHloDialect HloGpuKernelDialect)
