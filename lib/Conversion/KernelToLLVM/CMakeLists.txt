hlogpu_library(HloGpuKernelToLLVM
  AmdShuffles.cpp Atomics.cpp KernelToLLVM.cpp KernelsToNVVM.cpp KernelsToROCDL.cpp LegalizeKernelNames.cpp
  NvidiaCopies.cpp Picks.cpp Saturation.cpp
  LINKS HloGpuKernelToGPU)
