hlogpu_library(HloGpuSortTransforms ExpandSorts.cpp RadixSort.cpp RowSorter.cpp SortKey.cpp
  LINKS HloGpuAnalysis HloGpuHloToLinalg)
