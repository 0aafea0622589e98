// The inner loop of one of NumPy's generalised ufuncs, as an op. Such a loop needs no interpreter.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <array>
#include <cfenv>
#include <string>
#include <vector>

#include "frontend/bridge.h"
#include "python/native/native.h"

#define NO_IMPORT_UFUNC
#include <numpy/ufuncobject.h>

namespace gyre::python {
namespace {

constexpr int most_results = 3;

// Where each part lies in a routine's settings.
enum Setting : uint8_t {
  loop_setting,
  data_setting,
  first_offset,  // of each result in the line, whose element 0 says whether the loop failed
  first_size = first_offset + most_results,
  first_stride = first_size + 4,
};

// The loop reports a failure as NumPy's linear algebra does, by the flag for an invalid operation.
void run_loop(const int64_t* settings, const double* line, double* result) noexcept {
  std::array<char*, 1 + most_results> arrays = {reinterpret_cast<char*>(const_cast<double*>(line))};
  for (int i = 0; i < most_results; ++i) arrays[1 + i] = reinterpret_cast<char*>(result + settings[first_offset + i]);
  std::feclearexcept(FE_INVALID);
  reinterpret_cast<PyUFuncGenericFunction>(settings[loop_setting])(
      arrays.data(), settings + first_size, settings + first_stride, reinterpret_cast<void*>(settings[data_setting]));
  result[0] = std::fetestexcept(FE_INVALID) != 0 ? 1 : 0;
}

}  // namespace

void bind_ufuncs(nb::module_& module) {
  using Numbers = std::vector<int64_t>;
  // `offsets` ends with the length of a line. Sizes and strides are in the form that the loop takes.
  const auto call = [](const Tensor& x, nb::handle ufunc, int loop, const Numbers& offsets, Numbers sizes,
                       const Numbers& strides) {
    const auto& native = *reinterpret_cast<const PyUFuncObject*>(ufunc.ptr());
    Numbers settings = {reinterpret_cast<int64_t>(native.functions[loop]),
                        reinterpret_cast<int64_t>(native.data[loop])};
    settings.insert(settings.end(), offsets.begin(), offsets.end() - 1);
    settings.resize(first_size);
    sizes.resize(first_stride - first_size);
    settings.insert(settings.end(), sizes.begin(), sizes.end());
    settings.insert(settings.end(), strides.begin(), strides.end());
    return bridge::call_routine(x, {std::string("LAPACK's ") + native.name, run_loop, settings, offsets.back()});
  };
  module.def("call_ufunc", call, Located());
}

}  // namespace gyre::python
