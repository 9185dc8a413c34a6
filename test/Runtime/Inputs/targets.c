#include "HloGpu-c/Runtime.h"

#include <stdio.h>
#include <stdlib.h>

/* Adds the number in the config to each element, in place. */
const char *shift(const HloGpuCustomCall *call, void *userData) {
  if (call->buffers[0] != call->buffers[1])
    return "expected an update in place";
  for (size_t i = 0; i < call->tensors[0].bytes / sizeof(int32_t); ++i)
    ((int32_t *)call->buffers[1])[i] += atoi(call->config);
  return NULL;
}

/* Prints what it is given, and zeroes its results. */
const char *show(const HloGpuCustomCall *call, void *userData) {
  for (size_t i = 0; i < call->operandCount + call->resultCount; ++i) {
    const HloGpuTensor *tensor = &call->tensors[i];
    printf("%s of rank %zu%s:", tensor->elementType, tensor->rank,
           tensor->minorToMajor ? " by columns" : "");
    for (size_t byte = 0; byte < tensor->bytes; ++byte) {
      unsigned char *place = (unsigned char *)call->buffers[i] + byte;
      if (i >= call->operandCount)
        *place = 0;
      printf(" %02x", *place);
    }
    printf("\n");
  }
  printf("config: %s\n", call->config);
  fflush(stdout);
  return NULL;
}
