find_program(HLOGPU_PYTHON python3 HINTS ${PROJECT_SOURCE_DIR}/.deps/venv/bin REQUIRED
  DOC "A Python with the `test` group of pyproject.toml")
set(HLOGPU_CORPUS ${PROJECT_SOURCE_DIR}/../shared/corpus CACHE PATH
  "Outside programs to test on; skipped where absent")

configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
add_test(NAME lit COMMAND ${LLVM_TOOLS_BINARY_DIR}/lit -sv ${CMAKE_CURRENT_BINARY_DIR})

add_subdirectory(unit)
add_subdirectory(fuzz)
