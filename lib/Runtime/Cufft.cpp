// Fourier transforms by cuFFT.

#include "Libraries.h"

#include "HloGpu/Runtime/Tensor.h"

#include <cufftXt.h>

#define CUFFT_FUNCTION(name) LIBRARY_FUNCTION(openCufft, name)
#define CUFFT_CALL(name, ...) checkStatus(CUFFT_FUNCTION(name)(__VA_ARGS__), #name)

namespace hlogpu::runtime::cuda {

static void *openCufft() { return openLibrary(concat("libcufft.so.", CUFFT_VER_MAJOR)); }

static void checkStatus(cufftResult status, const char *call) {
  if (status != CUFFT_SUCCESS)
    fail(call, " failed with status ", status);
}

ReadyCall prepareCufftCall(const CallT &call, uint64_t workspaceBytes, Handle &) {
  const FftT &fft = *call.routine.AsFft();
  const ViewT &input = *call.views[0];
  bool isDouble = input.element_type == "f64";
  cudaDataType real = isDouble ? CUDA_R_64F : CUDA_R_32F;
  cudaDataType complex = isDouble ? CUDA_C_64F : CUDA_C_32F;

  cufftHandle plan = 0;
  CUFFT_CALL(cufftCreate, &plan);
  Handle owner(nullptr, [plan](void *) { CUFFT_FUNCTION(cufftDestroy)(plan); });
  CUFFT_CALL(cufftSetAutoAllocation, plan, 0);
  std::vector<long long> lengths(fft.lengths.begin(), fft.lengths.end());
  size_t needed = 0;
  CUFFT_CALL(cufftXtMakePlanMany, plan, int(lengths.size()), lengths.data(), nullptr, 1, 0,
             fft.kind == FftKind::FromReal ? real : complex, nullptr, 1, 0,
             fft.kind == FftKind::ToReal ? real : complex, input.sizes[0], &needed, complex);

  uint64_t copied = fft.kind == FftKind::ToReal && !fft.overwrites_input ? getDenseBytes(input) : 0;
  needed = alignForLibraries(needed);
  if (needed + copied > workspaceBytes)
    fail("cuFFT needs ", needed + copied, " bytes of workspace, but has ", workspaceBytes);
  bool isInverse = fft.kind == FftKind::Inverse || fft.kind == FftKind::ToReal;
  return [owner, plan, needed, copied, isInverse](std::span<void *const> arguments,
                                                  CUstream stream) {
    void *source = copied ? static_cast<std::byte *>(arguments[2]) + needed : arguments[0];
    queueCopy(source, arguments[0], copied, stream);
    CUFFT_CALL(cufftSetStream, plan, stream);
    CUFFT_CALL(cufftSetWorkArea, plan, arguments[2]);
    CUFFT_CALL(cufftXtExec, plan, source, arguments[1], isInverse ? CUFFT_INVERSE : CUFFT_FORWARD);
  };
}

} // namespace hlogpu::runtime::cuda
