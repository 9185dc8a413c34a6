hlogpu_library(HloGpuFusion
  FormKernels.cpp HloFusion.cpp KernelGraph.cpp Outline.cpp Partition.cpp Remarks.cpp Roots.cpp Schedule.cpp
  BatchDims.cpp Chains.cpp FuseLoops.cpp RunningSums.cpp ShardCost.cpp ShardLoops.cpp Sharder.cpp
  Streaks.cpp Stretches.cpp UnrollLoops.cpp Updates.cpp
  LINKS HloGpuHloTransforms HloGpuSchedule HloGpuSemantics)
