// Derivatives of any function that Gyre can trace. Each transform is by the function's first argument, a tree of float
// tensors. They compose with one another, with vmap and with jit. Outside a trace, the function is traced for each
// call.
#pragma once

#include <gyre/callback.h>
#include <gyre/export.h>
#include <gyre/tensor.h>
#include <gyre/tree.h>

#include <cstddef>
#include <functional>
#include <optional>
#include <source_location>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace gyre {

/// The tensor's value, with a derivative of zero.
GYRE_API Tensor stop_gradient(const Operand& x);

/// The transforms on lists of tensors, for bindings and for structures that only the run knows. Each calls `fn` once.
namespace flat {

/// The arguments or the results of a function.
using Tensors = std::vector<Tensor>;
/// A function.
using Fn = Callback<Tensors(const Tensors& arguments)>;
/// A derivative of one's own. The last parameter has the tangents of the arguments, or the cotangents of the results.
using Rule = Callback<Tensors(const Tensors& arguments, const Tensors& results, const Tensors& changes)>;
/// From a cotangent for each result to one for each argument.
using Pullback = std::function<Tensors(const Tensors& cotangents)>;

/// The results, and the gradients of the first of them.
GYRE_API std::pair<Tensors, Tensors> value_and_grad(Fn fn, const Tensors& arguments,
                                                    std::source_location where = std::source_location::current());
/// The results and their tangents.
GYRE_API std::pair<Tensors, Tensors> jvp(Fn fn, const Tensors& arguments, const Tensors& tangents,
                                         std::source_location where = std::source_location::current());
/// The results, and the pullback of all but the last `auxiliary`, which is read once `fn` has run.
GYRE_API std::pair<Tensors, Pullback> vjp(Fn fn, const Tensors& arguments, const size_t& auxiliary = 0,
                                          std::source_location where = std::source_location::current());
/// The last `auxiliary` results, and for each other result in turn its Jacobian by each argument.
GYRE_API std::pair<Tensors, Tensors> jacobian(Fn fn, const Tensors& arguments, const size_t& auxiliary = 0,
                                              std::source_location where = std::source_location::current());
/// The results, of whose computation reverse mode keeps nothing.
GYRE_API Tensors checkpoint(Fn fn, const Tensors& arguments,
                            std::source_location where = std::source_location::current());
/// The results, whose tangents `rule` gives.
GYRE_API Tensors custom_jvp(Fn fn, Rule rule, const Tensors& arguments,
                            std::source_location where = std::source_location::current());
/// The results, for whose cotangents `rule` gives those of the arguments.
GYRE_API Tensors custom_vjp(Fn fn, Rule rule, const Tensors& arguments,
                            std::source_location where = std::source_location::current());

}  // namespace flat

namespace detail {

GYRE_API flat::Tensors flatten_tree(Tree tree);
GYRE_API void refill_tree(Tree tree, std::span<const Tensor> tensors);

template <class T>
T with_tensors(T tree, std::span<const Tensor> tensors) {
  refill_tree(Tree(tree), tensors);
  return tree;
}

// A function of a tree, as one of its tensors. It keeps the last result, for its structure.
template <class Argument, class Fn>
struct Flattened {
  using Result = Lifted<std::decay_t<std::invoke_result_t<const Fn&, const Argument&>>>;

  flat::Tensors operator()(const flat::Tensors& tensors) {
    const Argument bound = with_tensors(argument, tensors);
    return flatten_tree(Tree(result.emplace(fn(bound))));
  }
  flat::Tensors arguments() const { return flatten_tree(Tree(argument)); }
  Result result_with(std::span<const Tensor> tensors) const { return with_tensors(*result, tensors); }

  Argument argument;
  Fn fn;
  std::optional<Result> result = {};
};

template <class Fn, class Argument, class... Rest>
auto by_first(Fn& fn, const Argument& first, const Rest&... rest) {
  auto bound = [&](const Lifted<Argument>& argument) { return fn(argument, rest...); };
  return Flattened<Lifted<Argument>, decltype(bound)>{first, bound};
}

template <class Fn, class... Args>
auto by_all(Fn& fn, const Args&... args) {
  auto bound = [&](const std::tuple<Args...>& all) { return std::apply(fn, all); };
  return Flattened<std::tuple<Args...>, decltype(bound)>{{args...}, bound};
}

}  // namespace detail

/// A function that gives a pair: the float scalar that `fn` gives, and its gradient, which is like the first argument.
template <class Fn>
auto value_and_grad(Fn fn, std::source_location where = std::source_location::current()) {
  return [fn = std::move(fn), where](const auto& first, const auto&... rest) {
    auto call = detail::by_first(fn, first, rest...);
    static_assert(std::is_same_v<typename decltype(call)::Result, Tensor>,
                  "gyre: only a function that returns one tensor has a gradient; use vjp or jacobian");
    const auto [values, gradients] = flat::value_and_grad(call, call.arguments(), where);
    return std::pair{values.front(), detail::with_tensors(call.argument, gradients)};
  };
}

/// A function that gives the gradient alone.
template <class Fn>
auto grad(Fn fn, std::source_location where = std::source_location::current()) {
  return [both = value_and_grad(std::move(fn), where)](const auto&... args) { return both(args...).second; };
}

/// A pair: `fn(at)`, and its derivative in the direction `tangent`, which is like `at`.
template <class Fn, class Argument>
auto jvp(Fn&& fn, const Argument& at, const detail::Lifted<Argument>& tangent,
         std::source_location where = std::source_location::current()) {
  auto call = detail::by_first(fn, at);
  const auto [values, tangents] = flat::jvp(call, call.arguments(), detail::flatten_tree(detail::Tree(tangent)), where);
  return std::pair{call.result_with(values), call.result_with(tangents)};
}

/// A pair: `fn(at)`, and a function from a cotangent like that to one like `at`, which may be called many times.
template <class Fn, class Argument>
auto vjp(Fn&& fn, const Argument& at, std::source_location where = std::source_location::current()) {
  auto call = detail::by_first(fn, at);
  auto both = flat::vjp(call, call.arguments(), 0, where);
  using Result = typename decltype(call)::Result;
  auto pullback = [back = std::move(both.second), like = call.argument](const Result& cotangent) {
    return detail::with_tensors(like, back(detail::flatten_tree(detail::Tree(cotangent))));
  };
  return std::pair{call.result_with(both.first), std::move(pullback)};
}

/// A function that gives the derivative of each element of the result by each of the first argument, with the result's
/// axes first. If one of the two is a tree, so is the Jacobian. If both are, it is a vector with a tree like the
/// argument for each tensor of the result.
template <class Fn>
auto jacobian(Fn fn, std::source_location where = std::source_location::current()) {
  return [fn = std::move(fn), where](const auto& first, const auto&... rest) {
    auto call = detail::by_first(fn, first, rest...);
    const flat::Tensors arguments = call.arguments(), blocks = flat::jacobian(call, arguments, 0, where).second;
    using Argument = decltype(call.argument);
    if constexpr (std::is_same_v<typename decltype(call)::Result, Tensor>) {
      return detail::with_tensors(call.argument, blocks);
    } else if constexpr (std::is_same_v<Argument, Tensor>) {
      return call.result_with(blocks);
    } else {
      std::vector<Argument> rows;
      for (size_t at = 0; at < blocks.size(); at += arguments.size()) {
        rows.push_back(detail::with_tensors(call.argument, std::span(blocks).subspan(at, arguments.size())));
      }
      return rows;
    }
  };
}

/// The Jacobian of the gradient.
template <class Fn>
auto hessian(Fn fn, std::source_location where = std::source_location::current()) {
  return jacobian(grad(std::move(fn), where), where);
}

/// A function that does what `fn` does. Reverse mode keeps only its inputs, and runs it again on the way back.
template <class Fn>
auto checkpoint(Fn fn, std::source_location where = std::source_location::current()) {
  return [fn = std::move(fn), where](const auto&... args) {
    auto call = detail::by_all(fn, args...);
    return call.result_with(flat::checkpoint(call, call.arguments(), where));
  };
}

/// A function of one tree that does what `fn` does, and whose derivative in both modes is that of
/// `rule(argument, result, tangent)`. The rule gives the result's tangent, and is linear in `tangent`.
template <class Fn, class Rule>
auto custom_jvp(Fn fn, Rule rule, std::source_location where = std::source_location::current()) {
  return [fn = std::move(fn), rule = std::move(rule), where](const auto& argument) {
    auto call = detail::by_first(fn, argument);
    const auto flat_rule = [&](const flat::Tensors& at, const flat::Tensors& results, const flat::Tensors& tangents) {
      const typename decltype(call)::Result change =
          rule(detail::with_tensors(call.argument, at), call.result_with(results),
               detail::with_tensors(call.argument, tangents));
      return detail::flatten_tree(detail::Tree(change));
    };
    return call.result_with(flat::custom_jvp(call, flat_rule, call.arguments(), where));
  };
}

/// The same for reverse mode alone: `rule(argument, result, cotangent)` gives the argument's cotangent.
template <class Fn, class Rule>
auto custom_vjp(Fn fn, Rule rule, std::source_location where = std::source_location::current()) {
  return [fn = std::move(fn), rule = std::move(rule), where](const auto& argument) {
    auto call = detail::by_first(fn, argument);
    const auto flat_rule = [&](const flat::Tensors& at, const flat::Tensors& results, const flat::Tensors& cotangents) {
      const decltype(call.argument) change =
          rule(detail::with_tensors(call.argument, at), call.result_with(results), call.result_with(cotangents));
      return detail::flatten_tree(detail::Tree(change));
    };
    return call.result_with(flat::custom_vjp(call, flat_rule, call.arguments(), where));
  };
}

}  // namespace gyre
