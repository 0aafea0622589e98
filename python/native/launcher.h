// Runs a compiled program on Python's objects.
#pragma once

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "python/native/native.h"

namespace gyre::python {

using Objects = absl::InlinedVector<nb::object, 4>;

// What the program raised, as a Python exception that does not yet name the user's line.
struct Fault {
  nb::object error;
};

class Launcher {
 public:
  // Each output has a kind (array, numpy or python), a dtype, and the input that it replaces or -1. `receive` is None,
  // or takes the number and the arrays of each message that the program emits.
  Launcher(Program program, nb::handle outputs, nb::object receive);

  // The inputs are dense arrays and numbers of the program's types. Those that it replaces are written only if it
  // succeeds, and their outputs are None.
  Objects run(std::span<PyObject* const> inputs);

  // How many outputs replace no input. They come first.
  size_t results() const { return std::ranges::count(outputs_, -1, &Output::replaces); }

 private:
  enum class Kind : uint8_t { array, numpy, python };
  struct Output {
    Kind kind;
    nb::object dtype;
    int replaces;
    Shape shape;  // NumPy's, without the axis of a complex number's parts
    size_t bytes;
  };
  struct alignas(16) Number {
    std::byte bytes[16];
  };

  template <class Work>
  void without_gil(const Work& work) const;
  Objects run_on_tensors(std::span<const void* const> inputs) const;
  static nb::object new_array(const Output& output, const Shape& shape);
  static nb::object number_from(const Output& output, const void* data);

  Program program_;
  std::vector<Spec> input_types_;
  std::vector<Output> outputs_;
  nb::object receive_;
  bool has_known_shapes_ = true;
  bool is_brief_ = false;           // so it keeps the GIL
  bool may_work_in_place_ = false;  // nothing but Ctrl-C can stop it half way
  size_t replaced_bytes_ = 0;
  std::unique_ptr<Number[]> spare_;  // for the inputs that are replaced; a call that finds it taken makes its own
};

}  // namespace gyre::python
