hlogpu_tool(hlogpu-opt hlogpu-opt/main.cpp LINKS HloGpuKernelDialect HloGpuTargetInfo)
