// Matrix products by cuBLASLt. Its matrices are column-major, so the row-major `a * b` is asked
// for as `b' * a'`.

#include "Libraries.h"

#include "HloGpu/Runtime/Tensor.h"

#include <cublasLt.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <numeric>

#define CUBLAS_FUNCTION(name) LIBRARY_FUNCTION(openCublas, name)
#define CUBLAS_CALL(name, ...) checkStatus(CUBLAS_FUNCTION(name)(__VA_ARGS__), #name)

namespace hlogpu::runtime::cuda {
namespace {

void *openCublas() { return openLibrary(concat("libcublasLt.so.", CUBLAS_VER_MAJOR)); }

void checkStatus(cublasStatus_t status, const char *call) {
  if (status != CUBLAS_STATUS_SUCCESS)
    fail(call, " failed: ", CUBLAS_FUNCTION(cublasLtGetStatusString)(status));
}

cudaDataType getType(const std::string &name) {
  static const std::map<std::string, cudaDataType> types = {
      {"bf16", CUDA_R_16BF}, {"f16", CUDA_R_16F}, {"f32", CUDA_R_32F},
      {"f64", CUDA_R_64F},   {"s8", CUDA_R_8I},   {"s32", CUDA_R_32I}};
  if (!types.contains(name))
    fail("cuBLASLt has no type ", name);
  return types.at(name);
}

/// The transposition of a view [batch, rows, columns].
struct Matrix {
  explicit Matrix(const ViewT &view) : offset(getOffsetBytes(view)) {
    bool isRowMajor = view.strides[2] == 1 && view.strides[1] >= view.sizes[2];
    operation = isRowMajor ? CUBLAS_OP_N : CUBLAS_OP_T;
    size_t fast = isRowMajor ? 2 : 1, slow = 3 - fast;
    if (view.strides[fast] != 1)
      fail("cuBLASLt needs a matrix with contiguous rows or columns");
    CUBLAS_CALL(cublasLtMatrixLayoutInit_internal, &layout, sizeof layout,
                getType(view.element_type), view.sizes[fast], view.sizes[slow], view.strides[slow]);
    set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, int32_t(view.sizes[0]));
    set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, view.strides[0]);
    int64_t bytes = ElementType::get(view.element_type).bits / 8;
    alignment = std::gcd(std::gcd(offset, kBufferAlignment),
                         bytes * std::gcd(view.strides[0], view.strides[slow]));
  }

  void set(cublasLtMatrixLayoutAttribute_t attribute, auto value) {
    CUBLAS_CALL(cublasLtMatrixLayoutSetAttribute, &layout, attribute, &value, sizeof value);
  }
  void *in(void *buffer) const { return static_cast<std::byte *>(buffer) + offset; }

  cublasLtMatrixLayoutOpaque_t layout{};
  cublasOperation_t operation;
  uint64_t offset;
  uint32_t alignment;
};

/// For TF32, the heuristic underrates tiles of 128 rows by 256 columns. They are an eighth faster
/// where they keep nearly all SMs busy, twice or more.
bool suitsWideTiles(const ViewT &result) {
  CUdevice device = 0;
  int sms = 0;
  CUDA_CALL(cuCtxGetDevice, &device);
  CUDA_CALL(cuDeviceGetAttribute, &sms, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
  auto [batch, rows, columns] = std::tie(result.sizes[0], result.sizes[1], result.sizes[2]);
  int64_t tiles = batch * ((rows + 127) / 128) * ((columns + 255) / 256);
  int64_t waves = (tiles + sms - 1) / sms;
  return waves > 1 && double(batch * rows * columns) >= 0.9 * double(waves * sms * 128 * 256);
}

bool hasWideTiles(const cublasLtMatmulHeuristicResult_t &choice) {
  uint32_t tile = 0;
  size_t written = 0;
  CUBLAS_CALL(cublasLtMatmulAlgoConfigGetAttribute, &choice.algo, CUBLASLT_ALGO_CONFIG_TILE_ID,
              &tile, sizeof tile, &written);
  return tile == CUBLASLT_MATMUL_TILE_256x128;
}

class Product {
public:
  Product(const CallT &call, uint64_t workspaceBytes, Handle handle)
      : handle(std::move(handle)), workspaceBytes(workspaceBytes), a(*call.views[0]),
        b(*call.views[1]), result(*call.views.back()) {
    for (size_t i = 2; i + 1 < call.views.size(); ++i)
      (call.views[i]->strides[1] ? addend : bias) = {i, getOffsetBytes(*call.views[i])};

    const MatmulT &matmul = *call.routine.AsMatmul();
    const std::string &type = call.views.back()->element_type;
    if (type == "f64")
      describe<double>(CUBLAS_COMPUTE_64F, CUDA_R_64F, matmul.scale);
    else if (type == "s32")
      describe<int32_t>(CUBLAS_COMPUTE_32I, CUDA_R_32I, 1);
    else
      describe<float>(matmul.tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUDA_R_32F,
                      float(matmul.scale));
    set(CUBLASLT_MATMUL_DESC_TRANSA, b.operation);
    set(CUBLASLT_MATMUL_DESC_TRANSB, a.operation);
    if (uint32_t epilogue =
            (bias.argument ? CUBLASLT_EPILOGUE_BIAS : 0) | (matmul.gelu   ? CUBLASLT_EPILOGUE_GELU
                                                            : matmul.relu ? CUBLASLT_EPILOGUE_RELU
                                                                          : 0))
      set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
    // The heuristic reads the alignment off this address.
    if (bias.argument)
      set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, uintptr_t(kBufferAlignment + bias.offset));
    chooseAlgorithm(/*isNarrow=*/type == "f16" || type == "bf16",
                    matmul.tf32 && suitsWideTiles(*call.views.back()));
  }

  void operator()(std::span<void *const> arguments, CUstream stream) {
    void *target = result.in(arguments[arguments.size() - 2]);
    if (bias.argument)
      set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias.among(arguments));
    CUBLAS_CALL(cublasLtMatmul, cublasLtHandle_t(handle.get()), &description, &alpha,
                b.in(arguments[1]), &b.layout, a.in(arguments[0]), &a.layout, &beta,
                addend.argument ? addend.among(arguments) : target, &result.layout, target,
                &result.layout, &algorithm, arguments.back(), workspaceBytes, stream);
  }

private:
  /// An input that is added to the product; `argument` is 0 if there is none.
  struct Term {
    size_t argument = 0;
    uint64_t offset = 0;

    void *among(std::span<void *const> arguments) const {
      return static_cast<std::byte *>(arguments[argument]) + offset;
    }
  };

  template <typename Scalar>
  void describe(cublasComputeType_t compute, cudaDataType scalarType, Scalar scale) {
    CUBLAS_CALL(cublasLtMatmulDescInit_internal, &description, sizeof description, compute,
                scalarType);
    Scalar weight = addend.argument ? 1 : 0;
    std::memcpy(&alpha, &scale, sizeof scale);
    std::memcpy(&beta, &weight, sizeof weight);
  }

  void set(cublasLtMatmulDescAttributes_t attribute, auto value) {
    CUBLAS_CALL(cublasLtMatmulDescSetAttribute, &description, attribute, &value, sizeof value);
  }

  /// Takes the heuristic's first choice, or its first with wide tiles. Timing several would let the
  /// bits differ between loads.
  void chooseAlgorithm(bool isNarrow, bool prefersWideTiles) {
    cublasLtMatmulPreferenceOpaque_t limits;
    CUBLAS_CALL(cublasLtMatmulPreferenceInit_internal, &limits, sizeof limits);
    auto limit = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
      CUBLAS_CALL(cublasLtMatmulPreferenceSetAttribute, &limits, attribute, &value, sizeof value);
    };
    limit(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspaceBytes);
    // The other schemes round partial sums to the result's type.
    limit(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
          isNarrow ? CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE : CUBLASLT_REDUCTION_SCHEME_MASK);
    limit(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, b.alignment);
    limit(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, a.alignment);
    limit(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES,
          uint32_t(std::gcd(result.alignment, addend.offset)));
    limit(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, result.alignment);

    std::array<cublasLtMatmulHeuristicResult_t, 8> choices{};
    int found = 0;
    CUBLAS_CALL(cublasLtMatmulAlgoGetHeuristic, cublasLtHandle_t(handle.get()), &description,
                &b.layout, &a.layout, &result.layout, &result.layout, &limits,
                prefersWideTiles ? int(choices.size()) : 1, choices.data(), &found);
    if (!found)
      fail("cuBLASLt has no kernel for this product");
    auto usable = std::span(choices).first(found);
    auto wide = found > 1 ? std::ranges::find_if(usable, hasWideTiles) : usable.end();
    algorithm = (wide == usable.end() ? usable.front() : *wide).algo;
  }

  Handle handle;
  uint64_t workspaceBytes;
  Matrix a, b, result;
  Term bias, addend;
  /// Room for a scalar of any type.
  uint64_t alpha = 0, beta = 0;
  cublasLtMatmulDescOpaque_t description{};
  cublasLtMatmulAlgo_t algorithm{};
};

} // namespace

ReadyCall prepareCublasCall(const CallT &call, uint64_t workspaceBytes, Handle &handle) {
  if (!handle) {
    cublasLtHandle_t created = nullptr;
    CUBLAS_CALL(cublasLtCreate, &created);
    handle = {created, CUBLAS_FUNCTION(cublasLtDestroy)};
  }
  return Product(call, workspaceBytes, handle);
}

} // namespace hlogpu::runtime::cuda
