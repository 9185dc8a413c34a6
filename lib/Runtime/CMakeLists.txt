# Nothing in this folder may use MLIR or LLVM.

find_package(Eigen3 REQUIRED CONFIG)
find_package(FlatBuffers REQUIRED CONFIG)
find_package(ZLIB REQUIRED)
find_program(HLOGPU_FLATC flatc REQUIRED)

set(schema ${PROJECT_SOURCE_DIR}/include/HloGpu/Runtime/Plan.fbs)
set(folder ${PROJECT_BINARY_DIR}/include/HloGpu/Runtime)
add_custom_command(OUTPUT ${folder}/Plan_generated.h
  COMMAND ${HLOGPU_FLATC} --cpp --gen-object-api --scoped-enums --reflect-names --force-empty
          --force-empty-vectors -o ${folder} ${schema}
  DEPENDS ${schema})
add_custom_target(HloGpuPlanSchema DEPENDS ${folder}/Plan_generated.h)
add_dependencies(HloGpuGenerated HloGpuPlanSchema)

add_library(HloGpuPlan STATIC Plan.cpp PlanVerifier.cpp Tensor.cpp)
add_dependencies(HloGpuPlan HloGpuPlanSchema)
target_include_directories(HloGpuPlan PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_include_directories(HloGpuPlan SYSTEM PUBLIC ${PROJECT_BINARY_DIR}/include)
target_link_libraries(HloGpuPlan PRIVATE ZLIB::ZLIB)

add_library(HloGpuFork STATIC Fork.cpp)
target_include_directories(HloGpuFork PUBLIC ${PROJECT_SOURCE_DIR}/include)

add_library(HloGpuRuntimeCore STATIC
  Cpu.cpp Cuda.cpp CudaDriver.cpp CudaGraph.cpp CudaHelpers.cpp CudaLaunch.cpp CudaTurns.cpp CustomCalls.cpp
  Dependences.cpp Executable.cpp Hip.cpp HostCalls.cpp HostCode.cpp HostProducts.cpp CublasLt.cpp Cudnn.cpp CudnnAttention.cpp CudnnGraph.cpp Cufft.cpp
  Cusolver.cpp Libraries.cpp Workers.cpp)
target_include_directories(HloGpuRuntimeCore SYSTEM PRIVATE
  ${HLOGPU_CUDA_DIR}/include ${HLOGPU_CUDNN_DIR}/include)
set_source_files_properties(Libraries.cpp PROPERTIES COMPILE_DEFINITIONS
  "HLOGPU_CUDA_DIR=\"${HLOGPU_RUNTIME_CUDA_DIR}\";HLOGPU_CUDNN_DIR=\"${HLOGPU_RUNTIME_CUDNN_DIR}\"")
target_link_libraries(HloGpuRuntimeCore PUBLIC HloGpuFork HloGpuPlan PRIVATE Eigen3::Eigen)
