if(NOT SKBUILD)
  set(Python_EXECUTABLE ${HLOGPU_PYTHON})
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module
  OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -c
  "import jaxlib, nanobind; print(jaxlib.__path__[0], nanobind.cmake_dir(), sep=';', end='')"
  OUTPUT_VARIABLE folders COMMAND_ERROR_IS_FATAL ANY)
list(POP_FRONT folders jaxlib nanobind_ROOT)
find_package(nanobind REQUIRED CONFIG)

# The compiler, the runtime and the tools in one library. It exports only its initialiser, since
# JAX and Triton bring LLVMs of their own into the process.
nanobind_add_module(_core STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS
  src/Call.cpp src/Compiler.cpp src/Ffi.cpp src/Module.cpp src/Program.cpp)
target_include_directories(_core SYSTEM PRIVATE ${jaxlib}/include)
target_include_directories(_core PRIVATE ${PROJECT_SOURCE_DIR}/tools)
target_compile_definitions(_core PRIVATE HLOGPU_VERSION="${PROJECT_VERSION}")
target_link_libraries(_core PRIVATE
  hlogpu-opt-main hlogpu-run-main hlogpu-lsp-server-main ${HLOGPU_UPSTREAM_ARCHIVES} z zstd)
target_link_options(_core PRIVATE LINKER:--build-id
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/src/Exports.map)
set_target_properties(_core PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/hlogpu
  INSTALL_RPATH "$ORIGIN/../nvidia/cu13/lib;$ORIGIN/../nvidia/cudnn/lib")
install(TARGETS _core LIBRARY DESTINATION hlogpu COMPONENT python EXCLUDE_FROM_ALL)

# With this folder of the build on PYTHONPATH, the package works without being installed.
add_custom_target(HloGpuPython ALL
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${CMAKE_CURRENT_SOURCE_DIR}/hlogpu hlogpu)
add_dependencies(HloGpuPython _core)
