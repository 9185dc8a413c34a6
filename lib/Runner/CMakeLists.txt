find_package(Boost REQUIRED CONFIG)

# These loops see every element of every array, so even a debug build needs them fast. That rules
# out the precompiled header, of which they need little.
add_library(HloGpuArrays STATIC Array.cpp Check.cpp Npy.cpp Numbers.cpp Session.cpp)
target_link_libraries(HloGpuArrays PUBLIC HloGpuMlirHeaders HloGpuRuntimeCore PRIVATE Boost::headers)
target_compile_options(HloGpuArrays PRIVATE -O2)

hlogpu_library(HloGpuRunner Accuracy.cpp Load.cpp Run.cpp Tune.cpp
  LINKS HloGpuArrays HloGpuPipelines HloGpuReference HloGpuSimulator)
