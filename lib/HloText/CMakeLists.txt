hlogpu_library(HloGpuHloText
  Computations.cpp
  Fields.cpp
  Header.cpp
  Opcodes.cpp
  Printer.cpp
  Reader.cpp
  Scanner.cpp
  Values.cpp
  LINKS HloGpuHloDialect)
