hlogpu_library(HloGpuKernelToLLVM
  Atomics.cpp KernelToLLVM.cpp KernelsToNVVM.cpp KernelsToROCDL.cpp LegalizeKernelNames.cpp
  NvidiaCopies.cpp Saturation.cpp
  LINKS HloGpuKernelToGPU)
