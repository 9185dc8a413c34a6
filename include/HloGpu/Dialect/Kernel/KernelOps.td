include "HloGpu/Dialect/Kernel/KernelMatrixOps.td"
include "HloGpu/Dialect/Kernel/KernelProgramOps.td"
include "HloGpu/Dialect/Kernel/KernelStepOps.td"
include "HloGpu/Dialect/Kernel/KernelStructuredOps.td"
