/* Compiles the program in argv[1] through the C API, runs it from several threads, and misuses
 * each function once. */

#include "HloGpu-c/Compiler.h"
#include "HloGpu-c/Runtime.h"

#include <assert.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *runOften(void *executable) {
  _Alignas(16) int32_t x = 0;
  _Alignas(16) int32_t y = 0;
  for (x = -200; x < 200; ++x) {
    assert(hlogpuRun(executable, (void *[]){&x}, 1, (void *[]){&y}, 1, NULL) == HloGpuSuccess);
    assert(y == (x < 5 ? 10 : x));
  }
  return NULL;
}

static void printFailure(HloGpuStatus status) {
  assert(status == HloGpuFailure);
  printf("%s\n", hlogpuGetLastError());
}

static void printCompileFailure(const char *text, const char *options, const char *stage) {
  HloGpuBytes messages;
  assert(hlogpuCompile(text, strlen(text), "bad.mlir", options, stage, &messages) == HloGpuFailure);
  printf("%s", messages.data);
  free(messages.data);
}

static const char *keep(const HloGpuCustomCall *call, void *last) {
  memcpy(last, call->buffers[0], call->tensors[0].bytes);
  return NULL;
}

/* The program hands a random number to our target, and each run draws another. */
static void checkCustomTarget(void) {
  const char *text = "ENTRY main { x = f32[] rng(f32[] constant(0), f32[] constant(1)), "
                     "distribution=rng_uniform ROOT y = () custom-call(x), "
                     "custom_call_target=\"keep\", custom_call_has_side_effect=true }";
  HloGpuBytes file;
  HloGpuExecutable *executable = NULL;
  float last = -1, before = -1;
  assert(hlogpuCompile(text, strlen(text), "keep.hlo", "target=host custom-calls=keep", "exe",
                       &file) == HloGpuSuccess);
  assert(hlogpuRegisterCustomTarget("keep", HloGpuPlatformCuda, keep, &last) == HloGpuSuccess);
  assert(hlogpuLoad(file.data, file.size, 0, &executable) == HloGpuFailure);
  assert(hlogpuRegisterCustomTarget("keep", HloGpuPlatformCpu, keep, &last) == HloGpuSuccess);
  assert(hlogpuLoad(file.data, file.size, 0, &executable) == HloGpuSuccess);
  for (int run = 0; run < 3; ++run, before = last) {
    assert(hlogpuRun(executable, NULL, 0, NULL, 0, NULL) == HloGpuSuccess);
    assert(last >= 0 && last < 1 && last != before);
  }
  hlogpuUnload(executable);
  free(file.data);
}

int main(int argc, char **argv) {
  static char text[1 << 16];
  size_t size = fread(text, 1, sizeof text - 1, fopen(argv[argc - 1], "r"));
  HloGpuBytes file;
  assert(hlogpuCompile(text, size, "count.mlir", "target=host", "exe", &file) == HloGpuSuccess);

  HloGpuExecutable *executable = NULL, *damaged = NULL;
  HloGpuTensor tensor;
  assert(hlogpuLoad(file.data, file.size, 0, &executable) == HloGpuSuccess);
  assert(hlogpuGetResult(executable, 0, &tensor) == HloGpuSuccess);
  printf("%s: %zu -> %zu, %s of rank %zu\n", hlogpuGetTarget(executable),
         hlogpuCountParameters(executable), hlogpuCountResults(executable), tensor.elementType,
         tensor.rank);

  pthread_t threads[4];
  for (int i = 0; i < 4; ++i)
    pthread_create(&threads[i], NULL, runOften, executable);
  for (int i = 0; i < 4; ++i)
    pthread_join(threads[i], NULL);

  _Alignas(16) int32_t cells[2] = {0};
  printFailure(hlogpuRun(executable, NULL, 0, NULL, 0, NULL));
  printFailure(hlogpuRun(executable, (void *[]){cells}, 1, (void *[]){cells + 1}, 1, NULL));
  printFailure(hlogpuRun(NULL, NULL, 0, NULL, 0, NULL));
  printFailure(hlogpuGetParameter(executable, 1, &tensor));
  file.data[file.size / 2] ^= 1;
  printFailure(hlogpuLoad(file.data, file.size, 0, &damaged));
  printCompileFailure("func.func @main(", NULL, "ptx");
  printCompileFailure(text, "target=sm_1", "ptx");
  printCompileFailure(text, "speed=11", "ptx");
  printCompileFailure(text, NULL, "wasm");

  checkCustomTarget();
  hlogpuUnload(executable);
  hlogpuUnload(damaged);
  free(file.data);
  return 0;
}
