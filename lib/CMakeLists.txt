add_subdirectory(Dialect/Kernel)
add_subdirectory(Target)
