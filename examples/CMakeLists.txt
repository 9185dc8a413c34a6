# Builds the examples against an installed HloGpu; see docs/embedding.md.

cmake_minimum_required(VERSION 3.25)
project(HloGpuExamples LANGUAGES C CXX)

find_package(HloGpu 0.1 REQUIRED)
enable_testing()

add_executable(embed embed.c)
target_link_libraries(embed PRIVATE HloGpu::Runtime)
add_custom_command(TARGET embed POST_BUILD COMMAND ${HLOGPU_TOOLS_DIR}/hlogpu-opt
  ${PROJECT_SOURCE_DIR}/softmax.hlo --target=host --emit=exe -o softmax.exe)
add_test(NAME embed COMMAND embed softmax.exe)

add_subdirectory(out-of-tree)
