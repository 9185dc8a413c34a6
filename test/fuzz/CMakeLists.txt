# hlogpu_fuzzer(<name> <source below lib/>...)
# A libFuzzer target for <name>.cpp, built only on request. It compiles the sources under test
# again, for their coverage and sanitizers, and takes the rest from the libraries.
function(hlogpu_fuzzer name)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/lib/)
  add_executable(${name} EXCLUDE_FROM_ALL ${name}.cpp ${ARGN})
  set(flags -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all)
  target_compile_options(${name} PRIVATE ${flags})
  target_link_options(${name} PRIVATE ${flags})
  target_link_libraries(${name} PRIVATE HloGpuArrays ${HLOGPU_UPSTREAM_ARCHIVES} z zstd)
endfunction()

hlogpu_fuzzer(ExeFuzzer
  Runtime/Dependences.cpp Runtime/Plan.cpp Runtime/PlanVerifier.cpp Runtime/Tensor.cpp)
hlogpu_fuzzer(NpyFuzzer Runner/Array.cpp Runner/Npy.cpp Runner/Numbers.cpp Runtime/Tensor.cpp)

file(GLOB hlo_text RELATIVE ${PROJECT_SOURCE_DIR}/lib ${PROJECT_SOURCE_DIR}/lib/HloText/*.cpp
  ${PROJECT_SOURCE_DIR}/lib/Dialect/Hlo/*Ops.cpp ${PROJECT_SOURCE_DIR}/lib/Dialect/Hlo/Checker.cpp)
hlogpu_fuzzer(HloTextFuzzer ${hlo_text})
target_link_libraries(HloTextFuzzer PRIVATE HloGpuHloDialect)

hlogpu_fuzzer(BytecodeFuzzer Conversion/StableHloToHlo/Bytecode/Properties.cpp
  Conversion/StableHloToHlo/Bytecode/Values.cpp Conversion/StableHloToHlo/Bytecode/Vhlo.cpp
  Conversion/StableHloToHlo/Restate.cpp Conversion/StableHloToHlo/StableHloToHlo.cpp)
target_link_libraries(BytecodeFuzzer PRIVATE HloGpuStableHloToHlo)
