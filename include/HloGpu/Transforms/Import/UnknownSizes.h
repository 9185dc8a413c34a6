// Apart from Programs.h, so that a host can include it without MLIR.

#ifndef HLOGPU_TRANSFORMS_IMPORT_UNKNOWNSIZES_H
#define HLOGPU_TRANSFORMS_IMPORT_UNKNOWNSIZES_H

namespace hlogpu {

/// In the error about a program that needs `--shapes`.
constexpr const char *kUnknownSizes =
    "parameter(s) of unknown sizes; give each its sizes or bounds with --shapes";

} // namespace hlogpu

#endif // HLOGPU_TRANSFORMS_IMPORT_UNKNOWNSIZES_H
