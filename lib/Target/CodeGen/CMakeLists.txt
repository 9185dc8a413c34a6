find_file(HLOGPU_OCML amdgcn/bitcode/ocml.bc REQUIRED
  PATHS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE} /opt/rocm DOC "ROCm's math library")

hlogpu_library(HloGpuCodeGen Amd.cpp Backend.cpp CodeGen.cpp Cpu.cpp EntryPoint.cpp
  Flush.cpp Nvidia.cpp PtxasFaults.cpp SoftBFloat.cpp
  LINKS HloGpuPlan HloGpuTargetInfo
        ${LLVM_LIBRARY_DIR}/liblldELF.a ${LLVM_LIBRARY_DIR}/liblldCommon.a)
set_source_files_properties(Amd.cpp PROPERTIES COMPILE_DEFINITIONS HLOGPU_OCML="${HLOGPU_OCML}")
set_source_files_properties(Nvidia.cpp PROPERTIES COMPILE_DEFINITIONS
  "HLOGPU_CUDA_DIR=\"${HLOGPU_RUNTIME_CUDA_DIR}\";HLOGPU_LIBDEVICE=\"${HLOGPU_CUDA_DIR}/nvvm/libdevice/libdevice.10.bc\"")
set_source_files_properties(Amd.cpp Nvidia.cpp PROPERTIES COMPILE_OPTIONS -Wno-c23-extensions)
