// The parts of the extension. hlogpu/_core.pyi describes what they define.

#ifndef HLOGPU_PYTHON_BINDINGS_H
#define HLOGPU_PYTHON_BINDINGS_H

#include <nanobind/nanobind.h>

namespace hlogpu::python {

namespace nb = nanobind;

void bindCompiler(nb::module_ &module);
void bindCall(nb::module_ &module);
void bindFfi(nb::module_ &module);

} // namespace hlogpu::python

#endif // HLOGPU_PYTHON_BINDINGS_H
