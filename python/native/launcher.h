// Runs a compiled program on Python's objects.
#pragma once

#include <absl/container/inlined_vector.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "frontend/binding.h"
#include "python/native/backup.h"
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
  // or takes the number and the arrays of each message that the program emits. `variables` lists the input in which
  // each Variable of the program lives, or is None if they keep their own memory.
  Launcher(Program program, nb::handle outputs, nb::object receive, nb::handle variables);

  // The inputs are dense arrays and numbers of the program's types. Those that it replaces are as they were if it
  // fails, and their outputs are None.
  Objects run(std::span<PyObject* const> inputs);

  // Whether a copy of the arguments that it writes would cost far more than its work.
  bool is_sparse() const;
  // Whether it runs on the caller's buffers.
  bool is_direct() const { return code_.has_value(); }

  // How many outputs replace no input. They come first.
  size_t results() const { return std::ranges::count(outputs_, -1, &Output::replaces); }

 private:
  enum class Kind : uint8_t { array, numpy, python };
  struct Output {
    Kind kind;
    nb::object dtype;
    int replaces;
    Shape shape;  // NumPy's, without the axis of a complex number's parts
  };
  struct alignas(16) Number {
    std::byte bytes[16];
  };

  template <class Work, class Undo>
  void without_gil(const Work& work, const Undo& undo) const;
  Objects run_on_tensors(std::span<const void* const> inputs) const;
  static nb::object new_array(const Output& output, const Shape& shape);
  static nb::object number_from(const Output& output, const void* data);

  Program program_;
  std::vector<Spec> input_types_;
  std::vector<Output> outputs_;
  nb::object receive_;
  std::vector<int> variables_;
  std::optional<binding::Code> code_;
  bool is_brief_ = false;  // so it keeps the GIL
  Backup backup_;
};

}  // namespace gyre::python
