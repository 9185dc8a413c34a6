#include "doubling.h"

#include <stdio.h>

static _Alignas(GROW_ALIGNMENT) char scratch[GROW_SCRATCH_BYTES];
static _Alignas(GROW_ALIGNMENT) float x[4] = {1, 1, -1, 0.5F}, y[4], limit;
static _Alignas(GROW_ALIGNMENT) int32_t choice;

static void call(float newLimit, int32_t newChoice) {
  limit = newLimit;
  choice = newChoice;
#ifdef GROW_COUNTERS
  uint64_t counters[GROW_COUNTERS] = {0};
  const char *names[] = {GROW_COUNTER_NAMES};
  int32_t status = grow(x, &limit, &choice, y, scratch, counters);
  for (int i = 0; i < GROW_COUNTERS; ++i)
    fprintf(stderr, "%s %s\n", names[i], counters[i] ? "ran" : "idle");
#else
  int32_t status = grow(x, &limit, &choice, y, scratch);
#endif
  printf("%d: %.3f %.3f %.3f %.3f\n", status, y[0], y[1], y[2], y[3]);
}

int main(void) {
  call(60, 7);
  call(2, 0);
  call(-1, 1);
}
