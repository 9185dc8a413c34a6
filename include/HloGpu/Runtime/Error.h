#ifndef HLOGPU_RUNTIME_ERROR_H
#define HLOGPU_RUNTIME_ERROR_H

#include <sstream>
#include <stdexcept>
#include <string>

namespace hlogpu::runtime {

/// The runtime reports every failure by throwing this. Tools and the C API catch it.
class Error : public std::runtime_error {
public:
  explicit Error(const std::string &message, std::string place = {})
      : std::runtime_error(message), place(std::move(place)) {}

  /// A file or a `file:line:column`; empty where the caller knows best what is at fault.
  std::string place;
};

/// A library is missing, or has no kernel for one of a plan's calls.
class LibraryError : public Error {
public:
  LibraryError(const std::string &message, std::string place, std::string routine)
      : Error(message, std::move(place)), routine(std::move(routine)) {}

  /// "Matmul", "Attention" or "Convolution".
  std::string routine;
};

template <typename... Parts>
std::string concat(const Parts &...parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

template <typename... Parts>
[[noreturn]] void fail(const Parts &...parts) {
  throw Error(concat(parts...));
}

} // namespace hlogpu::runtime

#endif // HLOGPU_RUNTIME_ERROR_H
