// A reference to a callable.
#pragma once

#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

namespace gyre {

template <class Signature>
class Callback;

/// The parameter type for a lambda that is called before the function that takes it returns. It neither copies nor
/// owns the lambda, so do not store one.
template <class Result, class... Params>
class Callback<Result(Params...)> {
 public:
  /// Refers to `fn`.
  template <class Fn>
    requires(!std::is_same_v<std::remove_cvref_t<Fn>, Callback> && std::is_invocable_r_v<Result, Fn&, Params...>)
  Callback(Fn&& fn)  // NOLINT(bugprone-forwarding-reference-overload)
      : target_(reinterpret_cast<const void*>(std::addressof(fn))), call_([](const void* target, Params... params) {
          auto& callable = *reinterpret_cast<std::remove_reference_t<Fn>*>(const_cast<void*>(target));
          return static_cast<Result>(std::invoke(callable, std::forward<Params>(params)...));
        }) {}

  /// Calls it.
  Result operator()(Params... params) const { return call_(target_, std::forward<Params>(params)...); }

 private:
  const void* target_;
  Result (*call_)(const void*, Params...);
};

}  // namespace gyre
