hlogpu_tablegen(Transforms/Library/Passes.td Passes.h.inc "-gen-pass-decls -name HloGpuLibrary")

hlogpu_library(HloGpuLibraryTransforms
  ArrangeConvolution.cpp Attention.cpp AttentionForm.cpp AttentionGradient.cpp BatchTransforms.cpp Calls.cpp
  ColumnSums.cpp Convolution.cpp Custom.cpp Fallback.cpp FilterGradients.cpp Gelu.cpp LinearAlgebra.cpp Matmul.cpp
  GeneratedCost.cpp Neighbours.cpp PadProducts.cpp PrepareGradients.cpp RealSpectra.cpp Scores.cpp Space.cpp TileDots.cpp TransposeFactors.cpp
  LINKS HloGpuSchedule HloGpuHloTransforms HloGpuLibraryDialect)
