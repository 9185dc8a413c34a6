hlogpu_library(HloGpuKernelToLLVM
  Atomics.cpp KernelToLLVM.cpp KernelsToNVVM.cpp KernelsToROCDL.cpp LegalizeKernelNames.cpp
  NvidiaCopies.cpp Picks.cpp Saturation.cpp
  LINKS HloGpuKernelToGPU)
