hlogpu_library(HloGpuSortTransforms ExpandSorts.cpp RadixLayout.cpp RadixSort.cpp RowSorter.cpp SortKey.cpp
  LINKS HloGpuSchedule HloGpuSemantics)
