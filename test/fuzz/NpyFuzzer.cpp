#include "HloGpu/Runner/Array.h"

#include "llvm/Support/raw_ostream.h"

using namespace hlogpu::runner;

/// The first byte picks the expected type, and the rest is the file.
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  if (!size)
    return -1;
  std::span<const ElementType> types = ElementType::getAll();
  try {
    Array array = parseNpy({data + 1, size - 1}, types[uint8_t(data[0]) % types.size()]);
    writeNpy(array, llvm::nulls());
    llvm::nulls() << summarize(array);
  } catch (const hlogpu::runtime::Error &error) {
    llvm::nulls() << error.what();
  }
  return 0;
}
