set(HLOGPU_CORPUS ${PROJECT_SOURCE_DIR}/../shared/corpus CACHE PATH
  "Outside programs to test on; skipped where absent")

configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
add_test(NAME lit COMMAND ${LLVM_TOOLS_BINARY_DIR}/lit -sv ${CMAKE_CURRENT_BINARY_DIR})
if(HLOGPU_PYTHON_PACKAGE)
  add_test(NAME python COMMAND ${HLOGPU_PYTHON} -B -m pytest -q ${CMAKE_CURRENT_SOURCE_DIR}/Python)
  set_tests_properties(python PROPERTIES ENVIRONMENT PYTHONPATH=${PROJECT_BINARY_DIR}/python)
endif()

add_subdirectory(unit)
add_subdirectory(fuzz)
