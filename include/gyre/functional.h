// Loops and branches over trees of tensors. Outside a trace they run on the host. Inside one, each body is recorded,
// and the whole becomes one node of the graph.
#pragma once

#include <gyre/callback.h>
#include <gyre/export.h>
#include <gyre/tensor.h>
#include <gyre/tree.h>

#include <optional>
#include <source_location>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace gyre {

/// Options of `while_loop` and `for_loop`.
struct StateLoopOptions {
  std::string name = {};       ///< Shown in graphs and errors.
  Tensor max_iterations = {};  ///< If given, an integer scalar: the loop ends after this many trips.
  /// If not empty, one for each tensor of the state, in order. A tensor that has one may change its shape from trip to
  /// trip wherever the invariant has `any_dim`.
  std::vector<std::optional<Shape>> shape_invariants = {};
};

/// Options of `scan`.
struct ScanOptions {
  std::string name = {};  ///< Shown in graphs and errors.
  bool reverse = false;   ///< Visits the rows from last to first. Each output keeps the position of its input.
};

/// Options of `cond`, `vmap`, `if_`, `switch_` and `case_`.
struct NameOption {
  std::string name = {};  ///< Shown in graphs and errors.
};

namespace detail {

template <class T>
struct NumbersLifted : std::type_identity<Lifted<T>> {};
template <class... Parts>
struct NumbersLifted<std::tuple<Parts...>> : std::type_identity<std::tuple<typename NumbersLifted<Parts>::type...>> {};
template <class First, class Second>
struct NumbersLifted<std::pair<First, Second>>
    : std::type_identity<std::pair<typename NumbersLifted<First>::type, typename NumbersLifted<Second>::type>> {};

// The state of a loop that starts from `Initial`. Numbers in pairs and tuples become tensors, unless the body's
// parameter keeps them as host values.
template <class Initial>
using TensorState = typename NumbersLifted<Initial>::type;
template <class Initial, class Body, class... Arguments>
using StateOf =
    std::conditional_t<std::is_invocable_v<Body&, const Arguments&...>, TensorState<Initial>, Lifted<Initial>>;

// Each of these works on the caller's trees in place. A callback that gives a Tree keeps it alive until its next call.
GYRE_API void while_loop(Tree state, Callback<Tensor()> condition, Callback<void()> body,
                         const StateLoopOptions& options, std::source_location where);
GYRE_API void for_loop(const Operand& start, const Operand& stop, Tree state, Callback<void(const Tensor&)> body,
                       const StateLoopOptions& options);
GYRE_API void scan(Tree carry, Tree rows, Callback<Tree()> step, const ScanOptions& options,
                   std::source_location where);
GYRE_API void cond(const Operand& predicate, Callback<Tree(bool)> branch, const NameOption& options);
GYRE_API void vmap(Tree rows, Callback<Tree()> body, const NameOption& options, std::source_location where);

}  // namespace detail

/// Repeats `state = body(state)` while `condition(state)`, a boolean scalar, is true, and returns the last state. The
/// body must keep the state's structure, dtypes and shapes.
template <class Condition, class Body, class State>
auto while_loop(Condition&& condition, Body&& body, State initial, const StateLoopOptions& options = {},
                std::source_location where = std::source_location::current()) {
  detail::StateOf<State, Body, detail::TensorState<State>> state = std::move(initial);
  detail::while_loop(
      detail::Tree(state), [&]() -> Tensor { return condition(std::as_const(state)); },
      [&] { state = body(std::as_const(state)); }, options, where);
  return state;
}

/// Repeats `state = body(i, state)` for `i` from `start` up to `stop`, and returns the last state. The bounds are
/// integer scalars, and `i` has their dtype.
template <class Body, class State>
auto for_loop(const Operand& start, const Operand& stop, Body&& body, State initial,
              const StateLoopOptions& options = {}) {
  detail::StateOf<State, Body, Tensor, detail::TensorState<State>> state = std::move(initial);
  detail::for_loop(
      start, stop, detail::Tree(state), [&](const Tensor& i) { state = body(i, std::as_const(state)); }, options);
  return state;
}

/// Runs `[carry, y] = step(carry, x)` for each `x` along the first axis of the tensors of `xs`. Returns a pair: the
/// last carry, and the `y`s stacked along a new first axis.
template <class Step, class Carry, class Xs>
auto scan(Step&& step, Carry initial, Xs xs, const ScanOptions& options = {},
          std::source_location where = std::source_location::current()) {
  detail::StateOf<Carry, Step, detail::TensorState<Carry>, Xs> carry = std::move(initial);
  using Stepped = std::decay_t<decltype(step(std::as_const(carry), std::as_const(xs)))>;
  static_assert(
      requires { requires std::tuple_size<Stepped>::value == 2; },
      "gyre: a step of scan returns std::pair{carry, output}; with no output, use for_each or for_loop");
  std::optional<detail::Lifted<std::decay_t<std::tuple_element_t<1, Stepped>>>> ys;
  const auto run_step = [&] {
    auto [next, y] = step(std::as_const(carry), std::as_const(xs));
    ys.emplace(y);  // first, since it may refer to the carry
    carry = next;
    return detail::Tree::inside(ys);
  };
  detail::scan(detail::Tree(carry), detail::Tree(xs), run_step, options, where);
  return std::pair{std::move(carry), std::move(*ys)};
}

/// The result of `if_true()` or of `if_false()`, as a boolean scalar decides. Only that branch runs, or can fail. When
/// the predicate is traced, the two results must agree in structure, dtypes and shapes.
template <class IfTrue, class IfFalse>
auto cond(const Operand& predicate, IfTrue&& if_true, IfFalse&& if_false, const NameOption& options = {}) {
  std::optional<detail::Lifted<decltype(detail::invoke_or_nothing(if_true))>> result;
  const auto run_branch = [&](bool which) {
    which ? result.emplace(detail::invoke_or_nothing(if_true)) : result.emplace(detail::invoke_or_nothing(if_false));
    return detail::Tree::inside(result);
  };
  detail::cond(predicate, run_branch, options);
  if constexpr (!std::is_void_v<std::invoke_result_t<IfTrue&>>) return std::move(*result);
}

/// A function that applies `fn` at each position along the first axis of its tensor arguments, and stacks the results.
/// Host arguments are passed as they are. Loops in `fn` may make a different number of trips at each position.
template <class Fn>
auto vmap(Fn fn, NameOption options = {}, std::source_location where = std::source_location::current()) {
  return [fn = std::move(fn), options = std::move(options), where](const auto&... args) {
    auto rows = std::make_tuple(args...);
    std::optional<detail::Lifted<std::decay_t<decltype(std::apply(fn, std::as_const(rows)))>>> result;
    const auto run_body = [&] {
      result.emplace(std::apply(fn, std::as_const(rows)));
      return detail::Tree::inside(result);
    };
    detail::vmap(detail::Tree(rows), run_body, options, where);
    return std::move(*result);
  };
}

}  // namespace gyre
