set(Boost_USE_STATIC_LIBS ON)
find_package(Boost REQUIRED CONFIG COMPONENTS context)

add_library(HloGpuSimulatedMachine STATIC Grid.cpp Machine.cpp)
target_link_libraries(HloGpuSimulatedMachine PUBLIC HloGpuRuntimeCore PRIVATE Boost::context)
# It runs once per access of every thread, so even a debug build needs it fast.
target_compile_options(HloGpuSimulatedMachine PRIVATE -O2)

hlogpu_library(HloGpuSimulator Instrument.cpp LINKS HloGpuPlanExport HloGpuSimulatedMachine)
