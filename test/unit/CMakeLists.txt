find_package(GTest REQUIRED)
include(GoogleTest)

# hlogpu_unit_test(<name> <source>... LINKS <library of ours>...)
function(hlogpu_unit_test name)
  hlogpu_tool(${name} ${ARGN} GTest::gmock_main)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST)
endfunction()

hlogpu_unit_test(TargetInfoTest Target/TargetInfoTest.cpp LINKS HloGpuTargetInfo)
