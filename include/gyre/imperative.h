// Loops and branches that assign to the tensors around them, as C++'s own do. Outside a trace they run on the host.
// Inside one, each body is recorded, and the tensors that it assigns become the variables of one node of the graph.
#pragma once

#include <gyre/callback.h>
#include <gyre/export.h>
#include <gyre/functional.h>
#include <gyre/tensor.h>
#include <gyre/tree.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <source_location>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

namespace gyre {

/// Names a tensor variable, or all the tensors of a container or struct, in a loop's options.
class LoopVariable {
 public:
  /// Refers to `tree`, which must outlive the loop.
  template <class T>
    requires(!std::is_const_v<T> && !std::is_same_v<T, LoopVariable>)
  LoopVariable(T& tree) : tree_(tree) {}

  /// What it refers to.
  detail::Tree tree() const { return tree_; }

 private:
  detail::Tree tree_;
};

/// Lets a loop variable change its shape from trip to trip.
struct ShapeInvariant {
  std::reference_wrapper<Tensor> variable;  ///< The variable.
  Shape shape;                              ///< Its rank, and the sizes that stay; `any_dim` where they may change.
};

/// Options of `while_`, `for_` and `for_each`.
struct LoopOptions {
  std::string name = {};       ///< Shown in graphs and errors.
  Tensor max_iterations = {};  ///< If given, an integer scalar: the loop ends after this many trips.
  /// If not empty, the only variables that are carried. In a trace, other tensors that the body assigns are undefined
  /// after the loop, and it is an error if a trip could see what the one before left in them.
  std::vector<LoopVariable> vars = {};
  /// Carried besides those that are inferred. The body may replace a container that is named here or in `vars`.
  std::vector<LoopVariable> include = {};
  /// Not carried: every trip, and the code after the loop, sees the value from before the loop.
  std::vector<LoopVariable> exclude = {};
  /// Not carried, and undefined after the loop.
  std::vector<LoopVariable> undef = {};
  /// The variables whose shapes may change.
  std::vector<ShapeInvariant> shape_invariants = {};
};

namespace detail {
GYRE_API void tensor_while(Callback<Tensor()> condition, Callback<void()> body, const LoopOptions& options,
                           std::source_location where);
GYRE_API void host_while(Callback<bool()> condition, std::span<const std::byte> own_state, Callback<void()> body,
                         const LoopOptions& options, std::source_location where);
}  // namespace detail

/// Runs `body()` while `condition()` is true. If the condition returns a C++ `bool` the loop runs on the host, and
/// unrolls in a trace. If it returns a boolean scalar tensor, a trace records one loop.
template <class Condition>
void while_(Condition&& condition, Callback<void()> body, const LoopOptions& options = {},
            std::source_location where = std::source_location::current()) {
  static_assert(std::is_invocable_v<Condition&>,
                "gyre: the condition is evaluated before each trip, so pass a lambda: [&] { return i < n; }");
  if constexpr (std::is_same_v<std::remove_cvref_t<std::invoke_result_t<Condition&>>, Tensor>) {
    detail::tensor_while(condition, body, options, where);
  } else {
    const std::span own_state(reinterpret_cast<const std::byte*>(std::addressof(condition)),
                              std::is_reference_v<Condition> ? 0 : sizeof(std::decay_t<Condition>));
    detail::host_while(condition, own_state, body, options, where);
  }
}

/// Runs `body(i)` for `i` from `start` up to `stop`. The bounds are integer scalars, and `i` has their dtype.
GYRE_API void for_(const Operand& start, const Operand& stop, Callback<void(const Tensor&)> body,
                   const LoopOptions& options = {});

/// The same in steps of an integer scalar, which may be negative, as Python's `range` counts.
GYRE_API void for_(const Operand& start, const Operand& stop, const Operand& step, Callback<void(const Tensor&)> body,
                   const LoopOptions& options = {});

/// Runs `body(row)` for each row along the first axis.
GYRE_API void for_each(const Operand& rows, Callback<void(const Tensor&)> body, const LoopOptions& options = {});

/// Runs `then()` if a boolean scalar is true.
GYRE_API void if_(const Operand& predicate, Callback<void()> then);

/// Runs `then()` if a boolean scalar is true, and `otherwise()` if not.
GYRE_API void if_(const Operand& predicate, Callback<void()> then, Callback<void()> otherwise,
                  const NameOption& options = {});

/// Runs the branch that an integer scalar selects, or `otherwise` if the index is negative or too large.
GYRE_API void switch_(const Operand& index, const std::vector<std::function<void()>>& branches,
                      const std::function<void()>& otherwise = {}, const NameOption& options = {});

/// One case of `case_`.
struct Case {
  Tensor predicate;            ///< A boolean scalar.
  std::function<void()> body;  ///< Runs if this is the first true predicate.
};

/// Runs the body of the first case whose predicate is true, or `otherwise` if none is.
GYRE_API void case_(const std::vector<Case>& cases, const std::function<void()>& otherwise = {},
                    const NameOption& options = {}, std::source_location where = std::source_location::current());

/// Whether two boolean scalars are both true, as `&&` has it: `second()` runs, and can fail, only if the first is true.
/// So a condition can guard an index: `and_then(j > 0, [&] { return x[j - 1] > key; })`.
GYRE_API Tensor and_then(const Operand& first, Callback<Tensor()> second);

/// Whether either of two boolean scalars is true, as `||` has it: `second()` runs only if the first is false.
GYRE_API Tensor or_else(const Operand& first, Callback<Tensor()> second);

/// Leaves the innermost `while_`, `for_` or `for_each`. It unwinds the body with an exception that is not a
/// `std::exception`, so a `catch (...)` in between must rethrow.
[[noreturn]] GYRE_API void break_(std::source_location where = std::source_location::current());

/// Starts the next trip of the innermost `while_`, `for_` or `for_each`. It unwinds as `break_` does.
[[noreturn]] GYRE_API void continue_(std::source_location where = std::source_location::current());

/// Calls `break_()` if a boolean scalar is true.
GYRE_API void break_if(const Operand& predicate);

}  // namespace gyre
