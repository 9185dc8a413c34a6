find_package(GTest REQUIRED)
include(GoogleTest)

# hlogpu_unit_test(<name> <source>... LINKS <library of ours>...)
function(hlogpu_unit_test name)
  hlogpu_tool(${name} ${ARGN} GTest::gmock_main)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST)
endfunction()

hlogpu_unit_test(TargetInfoTest Target/TargetInfoTest.cpp LINKS HloGpuTargetInfo)

# Under the driver's name, so that the runtime finds it in any process that has it on its path.
add_library(MockCuda SHARED Runtime/MockCuda.cpp Runtime/MockLibraries.cpp)
target_include_directories(MockCuda SYSTEM PUBLIC
  ${HLOGPU_CUDA_DIR}/include ${HLOGPU_CUDNN_DIR}/include)
set_target_properties(MockCuda PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/mock-cuda)
foreach(name cublasLt.so.12 cublasLt.so.13 cudnn.so.9 nvrtc.so.12 nvrtc.so.13)
  add_custom_command(TARGET MockCuda POST_BUILD
    COMMAND ln -sf libcuda.so.1 $<TARGET_FILE_DIR:MockCuda>/lib${name})
endforeach()
add_library(MockHip SHARED Runtime/MockHip.cpp)
target_include_directories(MockHip PRIVATE ${PROJECT_SOURCE_DIR}/lib/Runtime)
set_target_properties(MockHip PROPERTIES
  OUTPUT_NAME amdhip64 SOVERSION 7 LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/mock-hip)
hlogpu_unit_test(RuntimeTest Runtime/CudaTest.cpp Runtime/ForkTest.cpp Runtime/LibrariesTest.cpp
  Runtime/PlanTest.cpp Runtime/StreamsTest.cpp LINKS HloGpuRuntimeCore MockCuda)
# The mock must come before any real library on LD_LIBRARY_PATH.
target_link_options(RuntimeTest PRIVATE LINKER:--disable-new-dtags)
hlogpu_unit_test(RunnerTest Runner/AccuracyTest.cpp Runner/ArrayTest.cpp Runner/CheckTest.cpp
  LINKS HloGpuRunner)
hlogpu_unit_test(IndexAlgebraTest Analysis/IndexAlgebraTest.cpp LINKS HloGpuAnalysis)
