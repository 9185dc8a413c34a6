add_subdirectory(Dialect/Kernel)
add_subdirectory(Target)
add_subdirectory(Transforms)
add_subdirectory(Conversion)
