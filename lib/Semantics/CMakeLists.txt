hlogpu_library(HloGpuSemantics
  Indexing.cpp Loop.cpp Lowering.cpp Order.cpp Reduction.cpp Scalar.cpp Shape.cpp TensorBuilder.cpp
  LINKS HloGpuHloDialect HloGpuKernelDialect)
