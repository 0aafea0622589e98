// jit: from a C++ function of tensors to cached machine code.
#pragma once

#include <gyre/callback.h>
#include <gyre/concrete_function.h>
#include <gyre/export.h>
#include <gyre/tensor.h>
#include <gyre/tree.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <source_location>
#include <string>
#include <tuple>
#include <type_traits>
#include <typeinfo>
#include <vector>

namespace gyre {

namespace frontend {
class Dispatcher;
}  // namespace frontend

/// Options of `jit`.
struct FunctionOptions {
  std::string name = {};  ///< Shown in graphs, errors and warnings. By default, the file and line of the `jit` call.
  /// If not empty, the type of each tensor of the arguments, in order. The function is traced once with these types,
  /// and compiled for each set of sizes that fills in their `any_dim`s. A tensor that does not fit is an error.
  std::vector<Spec> signature = {};
  int64_t cache_capacity = 128;  ///< Past this many entries, the least recently used is dropped and its code freed.
};

/// What a Function has done so far.
struct FunctionStats {
  int64_t traces = 0;     ///< Runs of the C++ function that recorded a graph.
  int64_t compiles = 0;   ///< Graphs compiled for particular shapes.
  int64_t hits = 0;       ///< Look-ups that found their code in the cache.
  int64_t entries = 0;    ///< What the cache holds now.
  int64_t evictions = 0;  ///< Entries dropped to make room.
};

/// A tensor that has a type and no elements, to stand for an argument, or a part of one, in `Function::concrete`.
GYRE_API Tensor placeholder(const Spec& spec);

/// The size of an axis as an i64 scalar, which works where a trace has only `any_dim`.
GYRE_API Tensor dim(const Operand& tensor, int axis);

/// Makes every Function, on every thread, run its C++ code op by op instead of compiling it. The default is false, or
/// true if the environment has `GYRE_EAGER=1`.
GYRE_API void run_functions_eagerly(bool eagerly);

/// While one exists, the Functions that its thread calls run their C++ code op by op.
class GYRE_API EagerScope {
 public:
  EagerScope();
  ~EagerScope();
  EagerScope(const EagerScope&) = delete;
  EagerScope& operator=(const EagerScope&) = delete;
};

namespace detail {

struct OwnedTree {
  std::shared_ptr<const void> object;
  Tree tree;
};

struct Call {
  const std::type_info& types;
  Tree arguments;
  // Copies the arguments, lets the library replace the copy's tensors, and runs the function on it.
  Callback<OwnedTree(Callback<void(Tree)> bind)> trace;
};

template <class... Types>
struct TypeList {};

// The function's own parameter types if it has one set that fits, so that `f(3)` can pass a Tensor.
template <class... Args>
struct Parameters {
  template <class Result, class... Params>
    requires(sizeof...(Params) == sizeof...(Args))
  static TypeList<std::decay_t<Params>...> declared(const std::function<Result(Params...)>&);

  template <class Fn>
  static auto of() {
    if constexpr (requires(Fn& fn) { declared(std::function{fn}); }) {
      return decltype(declared(std::function{std::declval<Fn&>()})){};
    } else {
      return TypeList<std::decay_t<const Args>...>{};
    }
  }
};

template <class T>
const T& example_of(const T& argument) {
  return argument;  // NOLINT(bugprone-return-const-ref-from-parameter): used within the caller's expression
}
inline Tensor example_of(const Spec& spec) { return placeholder(spec); }
GYRE_API std::vector<Tensor> example_of(const std::vector<Spec>& specs);

}  // namespace detail

/// What every Function can do, whatever its C++ type.
class GYRE_API FunctionBase {
 public:
  /// The function's name.
  const std::string& name() const;
  /// Its counters.
  FunctionStats stats() const;
  /// How the arguments of the last call that missed the cache differed from the nearest ones in it.
  std::string explain_last_miss() const;

 protected:
  FunctionBase(FunctionOptions options, std::source_location where);

  static bool runs_host_code();
  void call_host_code(detail::Tree arguments, Callback<void()> body) const;
  void call_compiled(const detail::Call& call, detail::MakeResult make_result) const;
  std::shared_ptr<const frontend::Program> program_for(const detail::Call& call) const;

 private:
  std::shared_ptr<frontend::Dispatcher> dispatcher_;
};

/// What `jit` gives. Copies share the callable and the cache, and any number of threads may call one at once. To name
/// the type, wrap the callable: `Function<std::function<Tensor(Tensor)>>`.
template <class Fn>
class Function : public FunctionBase {
 public:
  /// The same as `jit(fn, options)`.
  explicit Function(Fn fn, FunctionOptions options = {}, std::source_location where = std::source_location::current())
      : FunctionBase(std::move(options), where), fn_(std::make_shared<Fn>(std::move(fn))) {}

  /// Runs the code for these arguments' structure, dtypes, shapes and host values, after tracing and compiling it if
  /// the cache has none. Inside another trace, the function's ops become part of that one.
  template <class... Args>
  auto operator()(const Args&... args) const {
    return [&]<class... Params>(detail::TypeList<Params...>) {
      return invoke<Params...>(args...);
    }(decltype(detail::Parameters<Args...>::template of<Fn>()){});
  }

  /// The ConcreteFunction for these arguments, without running it. A `Spec` may take the place of a tensor, and a
  /// `std::vector<Spec>` that of a vector of tensors.
  template <class... Args>
  auto concrete(const Args&... args) const {
    using Examples = detail::Parameters<std::remove_cvref_t<decltype(detail::example_of(args))>...>;
    return [&]<class... Params>(detail::TypeList<Params...>) {
      return concrete_for<Params...>(detail::example_of(args)...);
    }(decltype(Examples::template of<Fn>()){});
  }

 private:
  template <class... Params>
  using Result = std::decay_t<std::invoke_result_t<Fn&, const Params&...>>;

  template <class... Params>
  auto with_call(auto use, const Params&... args) const {
    const std::tuple<const Params&...> arguments(args...);
    const auto trace = [&](Callback<void(detail::Tree)> bind) {
      std::tuple<Params...> copy(args...);
      bind(detail::Tree(copy));
      auto result = std::apply([&](const Params&... bound) { return detail::invoke_or_nothing(*fn_, bound...); }, copy);
      const auto kept = std::make_shared<decltype(result)>(std::move(result));
      return detail::OwnedTree{kept, detail::Tree(*kept)};
    };
    return use(detail::Call{typeid(detail::TypeList<Params...>), detail::Tree::of_arguments(arguments), trace});
  }

  template <class... Params>
  Result<Params...> invoke(const std::type_identity_t<Params>&... args) const {
    if (runs_host_code()) return invoke_host_code(args...);
    return detail::build_result<Result<Params...>>([&](detail::MakeResult make_result) {
      with_call([&](const detail::Call& call) { call_compiled(call, make_result); }, args...);
    });
  }

  template <class... Params>
  Result<Params...> invoke_host_code(const Params&... args) const {
    const std::tuple<const Params&...> arguments(args...);
    std::optional<decltype(detail::invoke_or_nothing(*fn_, args...))> result;
    call_host_code(detail::Tree::of_arguments(arguments),
                   [&] { result.emplace(detail::invoke_or_nothing(*fn_, args...)); });
    if constexpr (!std::is_void_v<Result<Params...>>) return std::move(*result);
  }

  template <class... Params>
  auto concrete_for(const std::type_identity_t<Params>&... args) const {
    return ConcreteFunction<Result<Params...>(Params...)>(
        with_call([&](const detail::Call& call) { return program_for(call); }, args...));
  }

  std::shared_ptr<Fn> fn_;
};

/// A function that does what `fn` does, in machine code. Its arguments and its result are trees. `fn` itself runs only
/// to be traced, so the tensors and host values that it captures are frozen then; a `Variable` stays live.
template <class Fn>
Function<Fn> jit(Fn fn, FunctionOptions options = {}, std::source_location where = std::source_location::current()) {
  return Function<Fn>(std::move(fn), std::move(options), where);
}

}  // namespace gyre
