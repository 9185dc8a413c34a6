cmake_minimum_required(VERSION 3.25)
project(Toy LANGUAGES C CXX)

find_package(HloGpu 0.1 REQUIRED)

include(${LLVM_CMAKE_DIR}/TableGen.cmake)
include(${MLIR_CMAKE_DIR}/AddMLIR.cmake)
include_directories(${HLOGPU_INCLUDE_DIR} ${MLIR_INCLUDE_DIRS} ${PROJECT_BINARY_DIR})
set(LLVM_TARGET_DEFINITIONS Toy.td)
mlir_tablegen(ToyDialect.h.inc -gen-dialect-decls -dialect=toy)
mlir_tablegen(ToyDialect.cpp.inc -gen-dialect-defs -dialect=toy)
mlir_tablegen(ToyOps.h.inc -gen-op-decls)
mlir_tablegen(ToyOps.cpp.inc -gen-op-defs)

add_executable(toy-compile Toy.cpp ${TABLEGEN_OUTPUT})
target_link_libraries(toy-compile PRIVATE HloGpu::Compiler)

enable_testing()
add_test(NAME lit COMMAND ${LLVM_TOOLS_BINARY_DIR}/lit -sv ${PROJECT_SOURCE_DIR}/test
  -Dbuild=${PROJECT_BINARY_DIR} -Dtools=${HLOGPU_TOOLS_DIR}:${LLVM_TOOLS_BINARY_DIR})
