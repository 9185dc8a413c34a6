// Cholesky factors by cuSOLVER and triangular systems by cuBLAS. Both work in place on column-major
// matrices, so they see the transposition of ours.

#include "CudaHelpers.h"
#include "Libraries.h"

#include "HloGpu/Runtime/Tensor.h"

#include <cublas_v2.h>
#include <cusolverDn.h>

#define BLAS_FUNCTION(name) LIBRARY_FUNCTION(openBlas, name)
#define BLAS_CALL(name, ...) checkStatus(BLAS_FUNCTION(name)(__VA_ARGS__), #name)
#define SOLVER_FUNCTION(name) LIBRARY_FUNCTION(openSolver, name)
#define SOLVER_CALL(name, ...) checkStatus(SOLVER_FUNCTION(name)(__VA_ARGS__), #name)

/// The function that has LAPACK's letter for `Number` in its name.
#define BY_LETTER(find, prefix, suffix)                                                            \
  pick<Number>(find(prefix##S##suffix), find(prefix##D##suffix), find(prefix##C##suffix),          \
               find(prefix##Z##suffix))

namespace hlogpu::runtime::cuda {
namespace {

void *openBlas() { return openLibrary(concat("libcublas.so.", CUBLAS_VER_MAJOR)); }
void *openSolver() { return openLibrary(concat("libcusolver.so.", CUSOLVER_VER_MAJOR)); }

void checkStatus(int status, const char *call) {
  if (status)
    fail(call, " failed with status ", status);
}

template <typename Number>
auto pick(auto... choices) {
  return std::get<std::is_same_v<Number, double> + 2 * std::is_same_v<Number, cuComplex> +
                  3 * std::is_same_v<Number, cuDoubleComplex>>(std::tuple(choices...));
}

/// Calls `prepare` with a 1 of the type of the view's numbers.
ReadyCall withOne(const ViewT &view, bool isComplex, auto prepare) {
  if (view.element_type == "f64")
    return isComplex ? prepare(cuDoubleComplex{1, 0}) : prepare(1.0);
  return isComplex ? prepare(cuComplex{1, 0}) : prepare(1.0F);
}

uint64_t getTableBytes(const ViewT &view) {
  return alignForLibraries(view.sizes[0] * sizeof(void *));
}

/// The routines for batches want a table of their matrices on the device.
class Lister {
public:
  /// A single matrix needs no table, and so is spared the loading of this kernel.
  explicit Lister(int batch) : kernel(batch == 1 ? nullptr : helpers->getLister()) {}

  template <typename Number>
  Number **list(const ViewT &view, Number *first, void *table, CUstream stream) const {
    uint64_t stride = getDenseBytes(view) / view.sizes[0];
    std::array<void *, 3> arguments{static_cast<void *>(&table), static_cast<void *>(&first),
                                    &stride};
    CUlaunchConfig config{unsigned(view.sizes[0]), 1, 1, 1, 1, 1, 0, stream, nullptr, 0};
    CUDA_CALL(cuLaunchKernelEx, &config, kernel, arguments.data(), nullptr);
    return static_cast<Number **>(table);
  }

private:
  std::shared_ptr<Helpers> helpers = std::make_shared<Helpers>();
  CUfunction kernel;
};

void requireWorkspace(uint64_t needed, uint64_t available) {
  if (needed > available)
    fail("the call needs ", needed, " bytes of workspace, but has ", available);
}

} // namespace

ReadyCall prepareCholesky(const CallT &call, uint64_t workspaceBytes, Handle &handle) {
  if (cusolverDnHandle_t created = nullptr; !handle) {
    SOLVER_CALL(cusolverDnCreate, &created);
    handle = {created, SOLVER_FUNCTION(cusolverDnDestroy)};
  }
  const ViewT &view = *call.views[0];
  auto *solver = cusolverDnHandle_t(handle.get());
  int batch = int(view.sizes[0]), n = int(view.sizes[1]);
  constexpr cublasFillMode_t kLower = CUBLAS_FILL_MODE_LOWER;
  return withOne(view, call.routine.AsCholesky()->is_complex, [&]<typename Number>(Number) {
    int room = 0;
    if (batch == 1)
      checkStatus(BY_LETTER(SOLVER_FUNCTION, cusolverDn, potrf_bufferSize)(solver, kLower, n,
                                                                           nullptr, n, &room),
                  "potrf_bufferSize");
    requireWorkspace(std::max(room * sizeof(Number), getTableBytes(view)), workspaceBytes);
    return ReadyCall([=, owner = handle, lister = Lister(batch)](std::span<void *const> arguments,
                                                                 CUstream stream) {
      auto *factor = static_cast<Number *>(arguments[1]);
      auto *status = reinterpret_cast<int *>(factor + int64_t(batch) * n * n);
      queueCopy(factor, arguments[0], getDenseBytes(view), stream);
      SOLVER_CALL(cusolverDnSetStream, solver, stream);
      checkStatus(batch == 1
                      ? BY_LETTER(SOLVER_FUNCTION, cusolverDn,
                                  potrf)(solver, kLower, n, factor, n,
                                         static_cast<Number *>(arguments[2]), room, status)
                      : BY_LETTER(SOLVER_FUNCTION, cusolverDn, potrfBatched)(
                            solver, kLower, n, lister.list(view, factor, arguments[2], stream), n,
                            status, batch),
                  "potrf");
    });
  });
}

ReadyCall prepareSolve(const CallT &call, uint64_t workspaceBytes, Handle &handle) {
  if (cublasHandle_t created = nullptr; !handle) {
    BLAS_CALL(cublasCreate_v2, &created);
    handle = {created, BLAS_FUNCTION(cublasDestroy_v2)};
  }
  const SolveT &solve = *call.routine.AsSolve();
  const ViewT &left = *call.views[0], &right = *call.views[1];
  uint64_t tableBytes = getTableBytes(left);
  requireWorkspace(2 * tableBytes, workspaceBytes);
  auto *blas = cublasHandle_t(handle.get());
  int batch = int(left.sizes[0]), n = int(left.sizes[1]);
  int rows = int(right.sizes[2]) / (1 + solve.is_complex), columns = int(right.sizes[1]);
  auto side = solve.is_left ? CUBLAS_SIDE_RIGHT : CUBLAS_SIDE_LEFT;
  auto triangle = solve.is_lower ? CUBLAS_FILL_MODE_UPPER : CUBLAS_FILL_MODE_LOWER;
  auto flip = std::array{CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C}[size_t(solve.flip)];
  // A single right side is solved several times as fast when it stands as a column.
  if (side == CUBLAS_SIDE_RIGHT && rows == 1 && (flip != CUBLAS_OP_C || !solve.is_complex)) {
    side = CUBLAS_SIDE_LEFT;
    flip = flip == CUBLAS_OP_N ? CUBLAS_OP_T : CUBLAS_OP_N;
    std::swap(rows, columns);
  }
  auto diagonal = solve.has_unit_diagonal ? CUBLAS_DIAG_UNIT : CUBLAS_DIAG_NON_UNIT;
  return withOne(left, solve.is_complex, [&]<typename Number>(Number one) {
    return ReadyCall([=, owner = handle, lister = Lister(batch)](std::span<void *const> arguments,
                                                                 CUstream stream) {
      auto *a = static_cast<Number *>(arguments[0]), *x = static_cast<Number *>(arguments[2]);
      auto *tables = static_cast<std::byte *>(arguments[3]);
      if (x != arguments[1])
        queueCopy(x, arguments[1], getDenseBytes(right), stream);
      BLAS_CALL(cublasSetStream_v2, blas, stream);
      // In a graph, its own workspace would take a node that allocates.
      if (workspaceBytes > 2 * tableBytes)
        BLAS_CALL(cublasSetWorkspace_v2, blas, tables + 2 * tableBytes,
                  workspaceBytes - 2 * tableBytes);
      checkStatus(batch == 1 ? BY_LETTER(BLAS_FUNCTION, cublas, trsm_v2)(blas, side, triangle, flip,
                                                                         diagonal, rows, columns,
                                                                         &one, a, n, x, rows)
                             : BY_LETTER(BLAS_FUNCTION, cublas, trsmBatched)(
                                   blas, side, triangle, flip, diagonal, rows, columns, &one,
                                   lister.list(left, a, tables, stream), n,
                                   lister.list(right, x, tables + tableBytes, stream), rows, batch),
                  "trsm");
    });
  });
}

} // namespace hlogpu::runtime::cuda
