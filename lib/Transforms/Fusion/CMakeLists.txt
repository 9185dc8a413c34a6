hlogpu_library(HloGpuFusion
  FormKernels.cpp HloFusion.cpp KernelGraph.cpp Outline.cpp Partition.cpp Remarks.cpp Schedule.cpp
  FuseLoops.cpp UnrollLoops.cpp
  LINKS HloGpuHloTransforms HloGpuAnalysis HloGpuHloToLinalg)
