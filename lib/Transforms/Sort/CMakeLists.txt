hlogpu_library(HloGpuSortTransforms ExpandSorts.cpp RowSorter.cpp SortKey.cpp
  LINKS HloGpuAnalysis HloGpuHloToLinalg)
