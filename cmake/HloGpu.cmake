# The building blocks of every CMakeLists.txt below the root.

add_compile_options(-Wall -Wextra -Wno-unused-parameter -ffunction-sections -fdata-sections)
add_link_options(-fuse-ld=lld LINKER:--gc-sections)

find_program(HLOGPU_CCACHE ccache)
if(HLOGPU_CCACHE)
  # What ccache needs before it caches the users of a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER
    env CCACHE_DEPEND=1 CCACHE_SLOPPINESS=pch_defines,time_macros ${HLOGPU_CCACHE})
  add_compile_options("SHELL:-Xclang -fno-pch-timestamp")
endif()

# Headers and flags only: the tools link MLIR's archives and the plugin its shared library, so
# the compiler's own libraries name neither.
add_library(HloGpuMlirHeaders INTERFACE)
target_include_directories(HloGpuMlirHeaders INTERFACE
  ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/cmake)
target_include_directories(HloGpuMlirHeaders SYSTEM INTERFACE
  ${MLIR_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS} ${PROJECT_BINARY_DIR}/include)

add_library(HloGpuPrecompiled OBJECT ${PROJECT_SOURCE_DIR}/cmake/Precompiled.cpp)
target_link_libraries(HloGpuPrecompiled PRIVATE HloGpuMlirHeaders)
target_precompile_headers(HloGpuPrecompiled PRIVATE <Precompiled.h>)

add_custom_target(HloGpuGenerated)

# hlogpu_tablegen(<.td below include/HloGpu> <output> <flags> [<output> <flags>]...)
# Each output lands beside the .td file's place in the build's include folder.
function(hlogpu_tablegen td)
  cmake_path(GET td PARENT_PATH folder)
  set(source ${PROJECT_SOURCE_DIR}/include/HloGpu/${td})
  set(folder ${PROJECT_BINARY_DIR}/include/HloGpu/${folder})
  file(MAKE_DIRECTORY ${folder})
  set(outputs)
  while(ARGN)
    list(POP_FRONT ARGN output flags)
    separate_arguments(flags)
    add_custom_command(OUTPUT ${folder}/${output}
      COMMAND ${LLVM_TOOLS_BINARY_DIR}/mlir-tblgen ${flags} ${source} --write-if-changed
              -I ${PROJECT_SOURCE_DIR}/include -I ${LLVM_INCLUDE_DIR}
              -o ${folder}/${output} -d ${folder}/${output}.d
      DEPENDS ${source}
      DEPFILE ${folder}/${output}.d)
    list(APPEND outputs ${folder}/${output})
  endwhile()
  string(MAKE_C_IDENTIFIER ${td} target)
  add_custom_target(${target} DEPENDS ${outputs})
  add_dependencies(HloGpuGenerated ${target})
endfunction()

# Gives a target MLIR's headers, the generated ones and the shared precompiled header.
function(hlogpu_use_mlir target)
  target_link_libraries(${target} PUBLIC $<BUILD_INTERFACE:HloGpuMlirHeaders>)
  target_precompile_headers(${target} REUSE_FROM HloGpuPrecompiled)
  add_dependencies(${target} HloGpuGenerated)
endfunction()

# hlogpu_library(<name> <source>... [LINKS <library of ours>...])
function(hlogpu_library name)
  cmake_parse_arguments(arg "" "" "LINKS" ${ARGN})
  add_library(${name} STATIC ${arg_UNPARSED_ARGUMENTS})
  hlogpu_use_mlir(${name})
  target_link_libraries(${name} PUBLIC ${arg_LINKS})
endfunction()

# Static MLIR and LLVM start five times faster than the shared libraries. Debian's imported
# targets would pull in libLLVM.so, so the archives are named directly; lld takes what is used.
file(GLOB HLOGPU_UPSTREAM_ARCHIVES ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a)

# hlogpu_tool(<name> <source>... LINKS <library of ours>...)
function(hlogpu_tool name)
  cmake_parse_arguments(arg "" "" "LINKS" ${ARGN})
  add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
  hlogpu_use_mlir(${name})
  # The precompiled header is built as PIC, and clang refuses it in a PIE translation unit.
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  target_compile_options(${name} PRIVATE -fPIC)
  target_link_libraries(${name} PRIVATE ${arg_LINKS} ${HLOGPU_UPSTREAM_ARCHIVES} z zstd)
endfunction()
