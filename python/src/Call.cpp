// Runs a program on DLPack arrays. This is the part of a call that is paid for each argument.

#include "Bindings.h"
#include "Program.h"

#include "HloGpu/Runtime/Tensor.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/shared_ptr.h>

#include <algorithm>
#include <numeric>

using namespace hlogpu::runtime;

namespace hlogpu::python {
namespace {

using Array = nb::ndarray<nb::ro>;

/// The type of an array that can serve as the tensor's buffer as it is. No array has the empty one.
nb::dlpack::dtype getDirectType(const TensorT &tensor) {
  using enum nb::dlpack::dtype_code;
  static const std::map<std::string_view, nb::dlpack::dtype_code> kNamed = {
      {"bf16", Bfloat},
      {"f8e3m4", Float8_E3M4},
      {"f8e4m3", Float8_E4M3},
      {"f8e4m3b11fnuz", Float8_E4M3B11FNUZ},
      {"f8e4m3fn", Float8_E4M3FN},
      {"f8e4m3fnuz", Float8_E4M3FNUZ},
      {"f8e5m2", Float8_E5M2},
      {"f8e5m2fnuz", Float8_E5M2FNUZ},
      {"f8e8m0fnu", Float8_E8M0FNU}};
  constexpr std::array kByKind = {UInt, Bool, Int, UInt, Float};
  const ElementType &type = ElementType::get(tensor.element_type);
  // PyTorch exports a complex tensor without its pending conjugation.
  if (type.bits < 8 || type.kind == ElementType::Complex || !tensor.bounded_dims.empty())
    return {};
  auto named = kNamed.find(type.name);
  return {uint8_t(named == kNamed.end() ? kByKind[type.kind] : named->second), uint8_t(type.bits),
          1};
}

/// Whether the elements lie without gaps, in the given order or else by rows.
bool isDense(const Array &array, std::span<const int32_t> minorToMajor = {}) {
  int64_t stride = 1;
  for (size_t i = 0, rank = array.ndim(); i < rank; ++i) {
    size_t dim = minorToMajor.empty() ? rank - 1 - i : minorToMajor[i];
    if (array.shape(dim) > 1 && array.stride(dim) != stride)
      return !array.size();
    stride *= int64_t(array.shape(dim));
  }
  return true;
}

bool isAligned(const Array &array) { return uintptr_t(array.data()) % kBufferAlignment == 0; }

bool isOnHost(const Array &array) {
  return array.device_type() == nb::device::cpu::value ||
         array.device_type() == nb::device::cuda_host::value ||
         array.device_type() == nb::device::rocm_host::value;
}

/// A program with the way to reach the arrays of one library on one device.
class Caller {
public:
  /// `exporter` is None, or a faster way to a DLPack capsule than `__dlpack__`.
  Caller(std::shared_ptr<Program> shared, int gpu, nb::object exporter)
      : program(std::move(shared)), plan(program->plan), gpu(gpu), exporter(std::move(exporter)) {
    for (const auto &parameter : plan.parameters)
      directTypes.push_back(getDirectType(*parameter));
    nb::gil_scoped_release released;
    executable = &program->load(gpu);
  }

  /// `encode(index, argument)` gives the buffer for an argument that cannot serve as one.
  void run(const nb::tuple &arguments, const nb::list &results, uintptr_t stream, bool waits,
           bool checksOverlap, nb::handle encode) {
    if (arguments.size() != plan.parameters.size() || results.size() != plan.results.size())
      throw nb::type_error(
          concat("got ", arguments.size(), " arguments, expected ", plan.parameters.size())
              .c_str());
    std::vector<Array> arrays(arguments.size() + results.size());
    for (size_t i = 0; i < arguments.size(); ++i)
      if (!import(arguments[i], arrays[i]) || !isDirect(arrays[i], i))
        arrays[i] = nb::cast<Array>(encode(i, arguments[i]), /*convert=*/false);
    for (size_t i = 0; i < results.size(); ++i)
      if (Array &array = arrays[arguments.size() + i];
          !import(results[i], array) || !isDense(array))
        refuse(arguments.size() + i, "is not a contiguous array");

    std::vector<void *> addresses(arrays.size());
    for (size_t i = 0; i < arrays.size(); ++i)
      addresses[i] = getAddress(arrays[i], i);
    if (checksOverlap)
      checkOverlap(addresses);

    nb::gil_scoped_release released;
    if (program->isForGpu() && std::ranges::any_of(arrays, isOnHost))
      return runStaged(arrays, addresses, Stream(stream));
    queue(addresses, Stream(stream));
    if (waits)
      executable->getDevice().wait(Stream(stream));
  }

private:
  /// Arrays are numbered through the parameters and on through the results.
  const TensorT &getTensor(size_t index) const {
    size_t count = plan.parameters.size();
    return *(index < count ? plan.parameters[index] : plan.results[index - count]);
  }

  std::string getName(size_t index) const {
    size_t count = plan.parameters.size();
    return index < count ? concat("argument ", index) : concat("result ", index - count);
  }

  template <typename... Parts>
  [[noreturn]] void refuse(size_t index, const Parts &...parts) const {
    throw nb::value_error(concat(getName(index), " ", parts...).c_str());
  }

  bool import(nb::handle object, Array &array) const {
    nb::object capsule = nb::borrow(object);
    if (!exporter.is_none())
      capsule = nb::steal(PyObject_CallFunctionObjArgs(exporter.ptr(), object.ptr(), nullptr));
    if (!capsule.is_valid())
      PyErr_Clear();
    return capsule.is_valid() && nb::try_cast(capsule, array, /*convert=*/false) &&
           array.is_valid();
  }

  bool isDirect(const Array &array, size_t index) const {
    const TensorT &tensor = *plan.parameters[index];
    return array.dtype() == directTypes[index] &&
           std::ranges::equal(std::span(array.shape_ptr(), array.ndim()), tensor.dims) &&
           isDense(array, tensor.minor_to_major) && isAligned(array);
  }

  void *getAddress(const Array &array, size_t index) const {
    if (array.nbytes() != getTensor(index).bytes || !isAligned(array))
      refuse(index, "has ", array.nbytes(), " bytes at ", array.data(), ", expected ",
             getTensor(index).bytes, " at a multiple of ", kBufferAlignment);
    if (!isOnHost(array) && !program->isForGpu())
      refuse(index, "is on a GPU, but the executable is compiled for ", plan.target);
    if (!isOnHost(array) && (array.device_type() == nb::device::rocm::value) != program->isForAmd())
      refuse(index, "is on another vendor's GPU than the target ", plan.target);
    if (!isOnHost(array) && array.device_id() != gpu)
      refuse(index, "is on GPU ", array.device_id(), ", but the call runs on GPU ", gpu);
    return const_cast<void *>(array.data());
  }

  /// A result may share memory only with the parameter that it updates in place.
  void checkOverlap(std::span<void *const> addresses) const {
    auto getStart = [&](size_t index) { return uintptr_t(addresses[index]); };
    std::vector<size_t> order(addresses.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, getStart);
    size_t count = plan.parameters.size();
    for (auto first = order.begin(); first != order.end(); ++first)
      for (auto next = first + 1;
           next != order.end() && getStart(*next) < getStart(*first) + getTensor(*first).bytes;
           ++next) {
        auto [low, high] = std::minmax(*first, *next);
        bool isInPlace =
            getStart(low) == getStart(high) && getTensor(high).aliased_parameter == int32_t(low);
        if (high >= count && getTensor(*next).bytes && !isInPlace)
          refuse(high, "overlaps ", getName(low));
      }
  }

  void queue(std::span<void *const> addresses, Stream stream) {
    size_t count = plan.parameters.size();
    executable->run(addresses.first(count), addresses.subspan(count), {.stream = stream});
  }

  /// Arrays on the host pass through buffers on the GPU, which are kept for the next call.
  void runStaged(std::span<const Array> arrays, std::vector<void *> addresses, Stream stream) {
    std::scoped_lock lock(stagingTurn.get());
    Device &device = executable->getDevice();
    // No library has queued anything for such a call, and the default stream can break a capture.
    if (std::ranges::all_of(arrays, isOnHost))
      stream = device.getOwnStream();
    size_t count = plan.parameters.size();
    staging.resize(arrays.size());
    for (size_t i = 0; i < arrays.size(); ++i) {
      if (!isOnHost(arrays[i]))
        continue;
      if (!staging[i])
        staging[i] = device.allocate(arrays[i].nbytes());
      addresses[i] = staging[i].get();
      if (i < count)
        device.copy(addresses[i], arrays[i].data(), arrays[i].nbytes(), stream);
    }
    queue(addresses, stream);
    for (size_t i = count; i < arrays.size(); ++i)
      if (isOnHost(arrays[i]))
        device.copy(const_cast<void *>(arrays[i].data()), addresses[i], arrays[i].nbytes(), stream);
    device.wait(stream);
  }

  std::shared_ptr<Program> program;
  const PlanT &plan;
  int gpu;
  nb::object exporter;
  Executable *executable;
  std::vector<nb::dlpack::dtype> directTypes;
  PerProcess<std::mutex> stagingTurn;
  std::vector<Memory> staging;
};

} // namespace

void bindCall(nb::module_ &module) {
  nb::class_<Caller>(module, "Caller")
      .def(nb::init<std::shared_ptr<Program>, int, nb::object>(), nb::arg(), nb::arg(),
           nb::arg().none())
      .def("run", &Caller::run);
}

} // namespace hlogpu::python
