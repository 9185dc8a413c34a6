hlogpu_tablegen(Pipelines/Passes.td Passes.h.inc "-gen-pass-decls -name HloGpuPipelines")

hlogpu_library(HloGpuPipelines
  CheckLeftovers.cpp Compiler.cpp Emit.cpp Formats.cpp LowerToLevel.cpp Output.cpp
  Picture.cpp Pipeline.cpp Progress.cpp Registration.cpp Text.cpp ToBinary.cpp ToUpstream.cpp
  LINKS
  HloGpuCodeGen HloGpuGPUToHost
  HloGpuHloDialect
  HloGpuHloText
  HloGpuHloToLinalg
  HloGpuHloTransforms
  HloGpuFork
  HloGpuFusion
  HloGpuImport
  HloGpuKernelDialect
  HloGpuKernelToGPU
  HloGpuLibraryTransforms
  HloGpuLinalgToTile
  HloGpuTileTransforms
  HloGpuTileToSCF
  HloGpuKernelToLLVM
  HloGpuLoopTransforms
  HloGpuMathTransforms
  HloGpuPlanExport
  HloGpuReference
  HloGpuSortTransforms
  HloGpuStableHloToHlo
  HloGpuTargetInfo
  HloGpuUpstreamToHlo
)
