/* The calls that upstream lowers the gpu dialect to. Kernels are only named, not run. */

#include <assert.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  int isAlive, isBusy;
} Stream;

static int streams, allocations;

static void queue(Stream *stream) {
  assert(stream->isAlive);
  stream->isBusy = 1;
}

void *mgpuModuleLoad(void *image, size_t bytes) { return image; }
void *mgpuModuleLoadJIT(void *image, int level) { return image; }
void mgpuModuleUnload(void *module) {}
const char *mgpuModuleGetFunction(void *module, const char *name) { return name; }

Stream *mgpuStreamCreate(void) {
  /* Work on two streams would have no order. */
  assert(++streams == 1);
  Stream *stream = calloc(1, sizeof(Stream));
  stream->isAlive = 1;
  return stream;
}
void mgpuStreamSynchronize(Stream *stream) { stream->isBusy = 0; }
void mgpuStreamDestroy(Stream *stream) {
  assert(stream->isAlive && !stream->isBusy);
  stream->isAlive = 0;
  --streams;
}

void *mgpuMemAlloc(uint64_t bytes, Stream *stream, char isShared) {
  ++allocations;
  return calloc(bytes, 1);
}
void mgpuMemFree(void *memory, Stream *stream) {
  assert(!stream->isBusy);
  --allocations;
  free(memory);
}
void mgpuMemcpy(void *target, void *source, size_t bytes, Stream *stream) {
  queue(stream);
  memmove(target, source, bytes);
}
void mgpuMemset32(uint32_t *target, uint32_t word, size_t count, Stream *stream) {
  queue(stream);
  while (count)
    target[--count] = word;
}

void mgpuLaunchKernel(const char *name, intptr_t x, intptr_t y, intptr_t z, intptr_t threads,
                      intptr_t rows, intptr_t layers, int32_t shared, Stream *stream,
                      uintptr_t **arguments, void **extra, size_t count) {
  queue(stream);
  for (size_t i = 0; i < count; ++i)
    assert(*arguments[i] && *arguments[i] % 16 == 0);
  printf("launch %s\n", name);
}

void mgpuLaunchClusterKernel(const char *name, intptr_t clusterX, intptr_t clusterY,
                             intptr_t clusterZ, intptr_t x, intptr_t y, intptr_t z,
                             intptr_t threads, intptr_t rows, intptr_t layers, int32_t shared,
                             Stream *stream, uintptr_t **arguments, void **extra) {
  assert(x % clusterX == 0 && y % clusterY == 0 && z % clusterZ == 0);
  mgpuLaunchKernel(name, x, y, z, threads, rows, layers, shared, stream, arguments, extra, 0);
}

__attribute__((destructor)) static void report(void) {
  if (!streams && !allocations)
    puts("all streams and memory are released");
}
