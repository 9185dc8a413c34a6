hlogpu_library(HloGpuHloTransforms
  ArrayBuilder.cpp
  Complex.cpp
  ConstantFolding.cpp
  Expand.cpp
  Inline.cpp
  Layouts.cpp
  NarrowTypes.cpp
  Retyper.cpp
  Simplify.cpp
  SplitComplex.cpp
  LINKS HloGpuHloDialect HloGpuHloToLinalg)
