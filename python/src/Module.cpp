// The extension's entry point, with the runtime's errors and programs.

#include "Bindings.h"
#include "Program.h"

#include "HloGpu/Runtime/Cuda.h"
#include "HloGpu/Runtime/Hip.h"
#include "HloGpu/Runtime/Tensor.h"
#include "HloGpu/Target/NearestTarget.h"
#include "HloGpu/Transforms/Import/UnknownSizes.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

using namespace hlogpu::python;
using namespace hlogpu::runtime;

namespace {

/// Raises the class of hlogpu/_errors.py that has the same name.
void translate(const std::exception_ptr &thrown, void *) {
  auto raise = [](const char *name, const Error &error, auto... more) {
    nb::object type = nb::module_::import_("hlogpu._errors").attr(name);
    std::string text = describe(error);
    nb::object message = nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "replace");
    PyErr_SetObject(type.ptr(), type(message, more...).ptr());
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const LibraryError &error) {
    raise("LibraryError", error, error.routine);
  } catch (const Error &error) {
    raise("Error", error);
  }
}

void bindTensor(nb::module_ &module) {
  nb::class_<TensorT>(module, "Tensor")
      .def_ro("name", &TensorT::name)
      .def_ro("element_type", &TensorT::element_type)
      .def_prop_ro("shape", [](const TensorT &tensor) { return nb::tuple(nb::cast(tensor.dims)); })
      .def_ro("minor_to_major", &TensorT::minor_to_major)
      .def_ro("bounded_dims", &TensorT::bounded_dims)
      .def_ro("nbytes", &TensorT::bytes)
      .def_prop_ro("bits",
                   [](const TensorT &tensor) { return ElementType::get(tensor.element_type).bits; })
      .def_prop_ro("aliased_parameter",
                   [](const TensorT &tensor) {
                     int index = tensor.aliased_parameter;
                     return index < 0 ? std::nullopt : std::optional(index);
                   })
      .def("__repr__", [](const TensorT &tensor) { return toString(tensor); });
}

void bindProgram(nb::module_ &module) {
  auto list = [](auto PlanT::*member) {
    return [member](const Program &program) {
      std::vector<TensorT> tensors;
      for (const auto &tensor : program.plan.*member)
        tensors.push_back(*tensor);
      return tensors;
    };
  };
  using Released = nb::call_guard<nb::gil_scoped_release>;
  nb::class_<Program>(module, "Program")
      .def_static("parse",
                  [](const nb::bytes &file) {
                    std::string bytes(file.c_str(), file.size());
                    nb::gil_scoped_release released;
                    return std::make_shared<Program>(std::move(bytes));
                  })
      .def_prop_ro("file",
                   [](Program &self) { return nb::bytes(self.file.data(), self.file.size()); })
      .def_ro("id", &Program::id)
      .def_prop_ro("name", [](Program &self) { return self.plan.name; })
      .def_prop_ro("target", [](Program &self) { return self.plan.target; })
      .def_prop_ro("is_for_gpu", &Program::isForGpu)
      .def_prop_ro("is_for_amd", &Program::isForAmd)
      .def_prop_ro("arena_bytes", [](Program &self) { return self.plan.arena_bytes; })
      .def_prop_ro("parameters", list(&PlanT::parameters))
      .def_prop_ro("results", list(&PlanT::results))
      .def(
          "describe", [](Program &self) { return toJson(deserialize(self.file)); }, Released())
      .def(
          "load", [](Program &self, int gpu) { self.load(gpu); }, Released())
      .def("publish", &Program::publish);
}

} // namespace

NB_MODULE(_core, module) {
  // JAX's caches hold programs until the process ends.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  module.attr("version") = HLOGPU_VERSION;
  module.attr("unknown_sizes") = hlogpu::kUnknownSizes;
  module.def("has_host_libraries", hasHostLibraries, nb::call_guard<nb::gil_scoped_release>());
  module.def("has_gpu", hasCudaDevice, nb::call_guard<nb::gil_scoped_release>());
  module.def(
      "find_target",
      [](const std::string &platform, int gpu) {
        return hlogpu::findNearestTarget(platform == "cpu"    ? describeHostCard()
                                         : platform == "cuda" ? describeCudaCard(gpu)
                                                              : describeHipCard(gpu));
      },
      nb::call_guard<nb::gil_scoped_release>());
  bindTensor(module);
  bindProgram(module);
  bindCompiler(module);
  bindCall(module);
  bindFfi(module);
}
