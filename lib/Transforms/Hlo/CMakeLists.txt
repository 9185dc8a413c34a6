hlogpu_library(HloGpuHloTransforms
  ArrayBuilder.cpp
  Complex.cpp
  ConstantFolding.cpp
  Expand.cpp
  ExpandLibrary.cpp
  Inline.cpp
  Layouts.cpp
  LinearAlgebra.cpp
  MergeMoments.cpp
  NarrowTypes.cpp
  Random.cpp
  Retyper.cpp
  Simplify.cpp
  SpecialFunctions.cpp
  SplitComplex.cpp
  SplitWindows.cpp
  LINKS HloGpuHloDialect HloGpuHloToLinalg HloGpuTargetInfo)
