hlogpu_library(HloGpuHloTransforms
  ArrayBuilder.cpp
  ConstantFolding.cpp
  Expand.cpp
  Inline.cpp
  Layouts.cpp
  Retyper.cpp
  Simplify.cpp
  LINKS HloGpuHloDialect HloGpuHloToLinalg)
