# `cmake --install` and `cpack`: a relocatable folder that find_package(HloGpu) finds.

include(CMakePackageConfigHelpers)

install(TARGETS hlogpu-opt hlogpu-run hlogpu-lsp-server)
install(TARGETS HloGpuPlugin HloGpuRuntime EXPORT HloGpuTargets
  LIBRARY DESTINATION lib INCLUDES DESTINATION include)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/include DESTINATION .
  PATTERN *.d EXCLUDE PATTERN *.cpp.inc EXCLUDE)

write_basic_package_version_file(HloGpuConfigVersion.cmake COMPATIBILITY SameMinorVersion)
configure_file(cmake/HloGpuConfig.cmake.in HloGpuConfig.cmake @ONLY)
install(EXPORT HloGpuTargets NAMESPACE HloGpu:: DESTINATION lib/cmake/HloGpu)
install(FILES ${PROJECT_BINARY_DIR}/HloGpuConfig.cmake ${PROJECT_BINARY_DIR}/HloGpuConfigVersion.cmake
  DESTINATION lib/cmake/HloGpu)

set(CPACK_GENERATOR TXZ)
set(CPACK_STRIP_FILES ON)
set(CPACK_THREADS 0)
include(CPack)
