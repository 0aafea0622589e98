// State and side effects. Compiled code performs them when it runs, in program order.
#pragma once

#include <gyre/export.h>
#include <gyre/tensor.h>

#include <concepts>
#include <memory>
#include <source_location>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gyre {

namespace frontend {
struct ListState;
struct VariableState;
}  // namespace frontend

/// A tensor of fixed type whose value compiled functions read and write live. Copies refer to the same variable.
///
/// Threads may share one. Each `value()`, each `assign()` and each whole call of a compiled function is atomic.
class GYRE_API Variable {
 public:
  /// A variable with this value, and its shape and dtype. Inside a jitted function this is allowed in the first trace
  /// only: the value is computed once, and the function is traced again.
  explicit Variable(const Operand& initial, std::string name = {});

  /// The current value. Later assignments do not change the tensor.
  Tensor value(std::source_location where = std::source_location::current()) const;
  /// Replaces the value with a tensor of the variable's type, or a scalar's value with a number. In compiled code,
  /// `v.assign(v.value().at(i).set(x))` writes only the part.
  void assign(const Operand& value) const;

  /// The shape and the dtype.
  const Spec& spec() const;
  /// The name that it was given.
  const std::string& name() const;
  /// Whether the two are the same variable.
  bool operator==(const Variable&) const = default;

 private:
  friend class ConcreteFunctionBase;
  Variable(std::in_place_t, std::shared_ptr<frontend::VariableState> state) : state_(std::move(state)) {}

  std::shared_ptr<frontend::VariableState> state_;
};

/// A growing list of tensors of one type, for loops whose number of trips is not known ahead. Copies refer to the same
/// list. One that a jitted function creates lasts for the call; one that it captures stays live, as a Variable does.
class GYRE_API TensorArray {
 public:
  /// An empty list. Every size of the element must be known.
  explicit TensorArray(const Spec& element, std::source_location where = std::source_location::current());

  /// Appends an element, in amortised constant time.
  void push_back(const Operand& element) const;
  /// The element at an integer scalar. Negative counts from the end, and out of range is an IndexError.
  Tensor read(const Operand& index) const;
  /// Replaces an existing element.
  void write(const Operand& index, const Operand& element) const;
  /// The number of elements, as an i64 scalar.
  Tensor size(std::source_location where = std::source_location::current()) const;
  /// The elements along a new first axis, whose size is `any_dim` in a trace.
  Tensor stack(std::source_location where = std::source_location::current()) const;

 private:
  std::shared_ptr<frontend::ListState> state_;
};

/// Throws CheckError with the message unless every element of a boolean tensor is true.
GYRE_API void check(const Operand& condition, std::string_view message);

namespace detail {
GYRE_API void print(std::string_view format, std::span<const Tensor> tensors);
}  // namespace detail

/// Writes a line to standard output, with a tensor in place of each `{}`. The rest of the format is plain text.
template <std::convertible_to<Tensor>... Tensors>
void print(std::string_view format, const Tensors&... tensors) {
  detail::print(format, std::vector<Tensor>{Tensor(tensors)...});
}

}  // namespace gyre
