hlogpu_tool(hlogpu-opt hlogpu-opt/main.cpp LINKS HloGpuPipelines)
