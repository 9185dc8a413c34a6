#include "HloGpu-c/Compiler.h"

#include "HloGpu/Pipelines/Text.h"

#include <cstring>

using namespace llvm;

HloGpuStatus hlogpuCompile(const char *text, size_t size, const char *name, const char *options,
                           const char *stage, HloGpuBytes *output) try {
  if (!output)
    return HloGpuFailure;
  std::string messages;
  llvm::raw_string_ostream errors(messages);
  FailureOr<std::string> compiled = hlogpu::compileText(
      {StringRef(text, text ? size : 0), name ? name : "<text>"}, options, stage, errors);
  const std::string &bytes = succeeded(compiled) ? *compiled : messages;
  *output = {static_cast<char *>(std::malloc(bytes.size() + 1)), bytes.size()};
  if (!output->data)
    return HloGpuFailure;
  std::memcpy(output->data, bytes.c_str(), bytes.size() + 1);
  return succeeded(compiled) ? HloGpuSuccess : HloGpuFailure;
} catch (const std::exception &error) {
  *output = {strdup(error.what()), std::strlen(error.what())};
  return HloGpuFailure;
}
