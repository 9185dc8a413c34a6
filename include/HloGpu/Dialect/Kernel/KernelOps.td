include "HloGpu/Dialect/Kernel/KernelProgramOps.td"
include "HloGpu/Dialect/Kernel/KernelStepOps.td"
