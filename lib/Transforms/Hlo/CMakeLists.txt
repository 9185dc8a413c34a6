hlogpu_library(HloGpuHloTransforms
  Bounds/BoundsIndexing.cpp Bounds/BoundsOrder.cpp Bounds/BoundsRules.cpp Bounds/DynamicBounds.cpp
  Bounds/Padded.cpp
  Control/BatchTrips.cpp Control/CountTrips.cpp Control/FlattenBranches.cpp Control/MergeBranches.cpp
  Control/MergeProducts.cpp Control/SimplifyLoops.cpp
  Expand/Combiners.cpp Expand/Expand.cpp Expand/ExpandLibrary.cpp Expand/ExpandPrecision.cpp
  Expand/Factorizations.cpp Expand/FirstNaN.cpp Expand/Inline.cpp Expand/Lapack.cpp
  Expand/LinearAlgebra.cpp Expand/RaggedDot.cpp Expand/Random.cpp Expand/SpecialFunctions.cpp
  Idioms/BoxUpdates.cpp Idioms/MergeMoments.cpp Idioms/Order.cpp Idioms/PointUpdates.cpp
  Idioms/Positions.cpp Idioms/RewriteScatters.cpp Idioms/ScanGradient.cpp Idioms/SortScatters.cpp
  Idioms/SplitWindows.cpp
  Idioms/UntransposeSums.cpp
  Simplify/ConstantFolding.cpp Simplify/FormFma.cpp Simplify/RelaxAccuracy.cpp Simplify/Simplify.cpp
  Support/ArrayBuilder.cpp Support/Associativity.cpp Support/Cases.cpp Support/Retyper.cpp
  Types/Complex.cpp Types/Layouts.cpp Types/NarrowTypes.cpp Types/SplitComplex.cpp
  LINKS HloGpuHloDialect HloGpuSemantics HloGpuLibraryDialect HloGpuTargetInfo)
target_include_directories(HloGpuHloTransforms PRIVATE .)
