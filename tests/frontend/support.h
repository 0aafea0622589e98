// Checks that a program gives one answer eagerly, freshly compiled and from the cache.
#pragma once

#include <doctest/doctest.h>
#include <gyre/gyre.h>

#include <functional>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "tests/error_text.h"

using namespace gyre;

// "i32[2]: 7 8", which doctest can compare and show.
inline std::string text_of(const Tensor& tensor) {
  std::ostringstream text;
  text << tensor.spec() << ":";
  for (const double value : astype(tensor, f64).to_vector<double>()) text << " " << value;
  return text.str();
}

inline Tensor ints(const std::vector<int32_t>& values) { return tensor<int32_t>({std::ssize(values)}, values); }

template <class Fn, class... Args>
void check_everywhere(const std::string& expected, Fn fn, const Args&... args) {
  CHECK(text_of(fn(args...)) == expected);
  const auto compiled = jit(fn);
  CHECK(text_of(compiled(args...)) == expected);
  CHECK(text_of(compiled(args...)) == expected);
}

template <class Exception, class Fn, class... Args>
void check_error_everywhere(const char* text, Fn fn, const Args&... args) {
  CAPTURE(text);
  CHECK_ERROR(Exception, text, fn(args...));
  CHECK_ERROR(Exception, text, jit(fn)(args...));
}

// Most programs here take one tensor, and sharing their type keeps the tests quick to compile.
using Unary = std::function<Tensor(Tensor)>;

inline void check_unary(const std::string& expected, const Unary& fn, const Tensor& x) {
  check_everywhere(expected, fn, x);
}

inline Tensor call_compiled(const Unary& fn, const Tensor& x) { return jit(fn)(x); }

inline int occurrences(std::string_view text, std::string_view word) {
  int count = 0;
  for (size_t at = text.find(word); at != std::string_view::npos; at = text.find(word, at + 1)) ++count;
  return count;
}
