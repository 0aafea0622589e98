// A jitted function for one set of argument types.
#pragma once

#include <gyre/callback.h>
#include <gyre/effects.h>
#include <gyre/export.h>
#include <gyre/tensor.h>
#include <gyre/tree.h>

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

namespace gyre {

namespace rt {
struct Graph;
}  // namespace rt

namespace frontend {
class Program;
}  // namespace frontend

/// An instruction set that Gyre emits.
enum class Architecture : uint8_t { x86_64, aarch64 };

/// A traced program, to look at.
class GYRE_API GraphView {
 public:
  /// One line for each op, with the bodies of loops and branches indented.
  std::string to_string() const;
  /// Graphviz source, with loops and branches as named clusters.
  std::string to_dot() const;

 private:
  friend class ConcreteFunctionBase;
  friend const rt::Graph& internal_graph(const GraphView& view);
  explicit GraphView(std::shared_ptr<const rt::Graph> graph) : graph_(std::move(graph)) {}

  std::shared_ptr<const rt::Graph> graph_;
};

namespace detail {

// Is given the traced function's result, emptied of its tensors, and makes a copy for the library to fill.
using MakeResult = Callback<Tree(const void* prototype)>;

template <class Result>
Result build_result(auto call) {
  using Stored = std::conditional_t<std::is_void_v<Result>, Nothing, Result>;
  std::optional<Stored> result;
  call([&](const void* prototype) { return Tree(result.emplace(*static_cast<const Stored*>(prototype))); });
  if constexpr (!std::is_void_v<Result>) return std::move(*result);
}

}  // namespace detail

/// What every ConcreteFunction can do, whatever its C++ types. It keeps its code alive, even once the Function's cache
/// has dropped it. Inputs and outputs are the tensors of the arguments and of the result, in order.
class GYRE_API ConcreteFunctionBase {
 public:
  /// The function's name.
  const std::string& name() const;
  /// The inputs' types. If one has `any_dim`, each call compiles for the shapes that it brings, through a cache.
  std::vector<Spec> input_specs() const;
  /// The outputs' types, with `any_dim` where a size depends on an unknown one or on data.
  std::vector<Spec> output_specs() const;
  /// The tensors from outside that the function used, as they were when it was traced.
  std::vector<Tensor> captures() const;
  /// The variables that it reads or writes.
  std::vector<Variable> variables() const;

  /// The traced program.
  GraphView graph() const;
  /// Whether all its arithmetic is machine code. Until every input's shape is known there is none.
  bool is_native() const;
  /// The instructions for this machine, or for the one given. Every input's shape must be known.
  std::string assembly(std::optional<Architecture> architecture = std::nullopt) const;
  /// What became of each loop and kernel, by source line: whether it runs in vectors or why not, what is fused and
  /// threaded, which checks are kept and which bytes are copied. Every input's shape must be known.
  std::string explain(std::optional<Architecture> architecture = std::nullopt) const;
  /// How long tracing and compiling took.
  std::chrono::nanoseconds compile_time() const;

  /// Runs on the caller's dense, row-major buffers, one for each input and output, whose shapes must all be known.
  /// Buffers need the alignment of their dtypes. Inputs may overlap each other. An output may be the very buffer of one
  /// input of its dtype and size, and the first call with each such pairing compiles code that works in place. Any
  /// other overlap of an output is a ValueError. If the call throws, the outputs' contents are unspecified.
  ///
  /// Once a thread has made one call, further ones allocate nothing, take no lock and make no system call, unless the
  /// function uses a Variable, a TensorArray, `print`, the thread pool or a shape that depends on data.
  void run(std::span<const void* const> inputs, std::span<void* const> outputs) const;

 protected:
  explicit ConcreteFunctionBase(std::shared_ptr<const frontend::Program> program) : program_(std::move(program)) {}
  void call(detail::Tree arguments, detail::MakeResult make_result) const;

 private:
  friend const std::shared_ptr<const frontend::Program>& internal_program(const ConcreteFunctionBase& function);

  std::shared_ptr<const frontend::Program> program_;
};

template <class Signature>
class ConcreteFunction;

/// What `Function::concrete` gives: one trace of the function, which never traces again.
template <class Result, class... Params>
class ConcreteFunction<Result(Params...)> : public ConcreteFunctionBase {
 public:
  /// Runs it, or inside a trace records it. Tensors must fit `input_specs()`, and host arguments must be those that it
  /// was traced with.
  Result operator()(const Params&... args) const {
    const std::tuple<const Params&...> arguments(args...);
    return detail::build_result<Result>(
        [&](detail::MakeResult make_result) { call(detail::Tree::of_arguments(arguments), make_result); });
  }

 private:
  template <class Fn>
  friend class Function;
  using ConcreteFunctionBase::ConcreteFunctionBase;
};

}  // namespace gyre
