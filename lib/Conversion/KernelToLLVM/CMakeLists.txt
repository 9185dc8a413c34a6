hlogpu_library(HloGpuKernelToLLVM
  Atomics.cpp KernelToLLVM.cpp KernelsToNVVM.cpp KernelsToROCDL.cpp LegalizeKernelNames.cpp
  Saturation.cpp
  LINKS HloGpuKernelToGPU)
