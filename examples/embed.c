/* Runs an executable for the CPU with the runtime library alone. Each parameter must be f32, and is
 * filled with 0, 1, 2, ...; the start of each f32 result is printed.
 *
 *   hlogpu-opt examples/softmax.hlo --target=host --emit=exe -o softmax.exe
 *   cc examples/embed.c -Iinclude -Lbuild/lib -lHloGpuRuntime -Wl,-rpath,build/lib -o embed
 *   ./embed softmax.exe
 */

#include "HloGpu-c/Runtime.h"

#include <stdio.h>
#include <stdlib.h>

enum { Alignment = 16, MaxBuffers = 16, MaxFileBytes = 1 << 24, Shown = 4 };

static void require(HloGpuStatus status) {
  if (status != HloGpuSuccess) {
    fprintf(stderr, "error: %s\n", hlogpuGetLastError());
    exit(EXIT_FAILURE);
  }
}

static float *allocate(HloGpuTensor tensor) {
  float *buffer = aligned_alloc(Alignment, (tensor.bytes / Alignment + 1) * Alignment);
  for (size_t i = 0; i < tensor.bytes / sizeof(float); ++i)
    buffer[i] = (float)i;
  return buffer;
}

int main(int argc, char **argv) {
  static char contents[MaxFileBytes];
  FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
  if (!file) {
    fprintf(stderr, "usage: %s FILE.exe\n", argv[0]);
    return EXIT_FAILURE;
  }
  size_t bytes = fread(contents, 1, sizeof contents, file);
  fclose(file);

  HloGpuExecutable *executable = NULL;
  require(hlogpuLoad(contents, bytes, /*gpu=*/0, &executable));

  HloGpuTensor tensor;
  static void *parameters[MaxBuffers], *results[MaxBuffers];
  size_t parameterCount = 0, resultCount = 0;
  while (parameterCount < MaxBuffers &&
         hlogpuGetParameter(executable, parameterCount, &tensor) == HloGpuSuccess)
    parameters[parameterCount++] = allocate(tensor);
  while (resultCount < MaxBuffers &&
         hlogpuGetResult(executable, resultCount, &tensor) == HloGpuSuccess)
    results[resultCount++] = allocate(tensor);

  require(hlogpuRun(executable, parameters, parameterCount, results, resultCount, /*stream=*/NULL));

  for (size_t result = 0; result < resultCount; ++result) {
    require(hlogpuGetResult(executable, result, &tensor));
    printf("result %zu:", result);
    for (size_t i = 0; i < Shown && i < tensor.bytes / sizeof(float); ++i)
      printf(" %g", ((float *)results[result])[i]);
    printf("\n");
  }
  hlogpuUnload(executable);
  return EXIT_SUCCESS;
}
