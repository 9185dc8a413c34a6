hlogpu_library(HloGpuSemantics
  Evaluate.cpp Indexing.cpp Loop.cpp Lowering.cpp Order.cpp Reduction.cpp Scalar.cpp Shape.cpp
  TensorBuilder.cpp
  LINKS HloGpuHloDialect HloGpuKernelDialect)
