#ifndef HLOGPU_C_SUPPORT_H
#define HLOGPU_C_SUPPORT_H

#include <stddef.h>

#ifdef __cplusplus
#define HLOGPU_BEGIN_C extern "C" {
#define HLOGPU_END_C }
#else
#define HLOGPU_BEGIN_C
#define HLOGPU_END_C
#endif

#define HLOGPU_EXPORT __attribute__((visibility("default")))

typedef enum HloGpuStatus { HloGpuSuccess = 0, HloGpuFailure = 1 } HloGpuStatus;

#endif /* HLOGPU_C_SUPPORT_H */
