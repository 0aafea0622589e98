// Lets a test say that an optimisation fired, through the public API alone.
#pragma once

#include <gyre/gyre.h>

#include <ostream>
#include <string>
#include <string_view>

namespace gyre::test {

// CHECK(explained(f, x).says("in place")) prints the whole text when it fails.
struct Explanation {
  struct Verdict {
    bool holds;
    std::string text;
    explicit operator bool() const { return holds; }
    friend std::ostream& operator<<(std::ostream& out, const Verdict& verdict) { return out << '\n' << verdict.text; }
  };

  Verdict says(std::string_view words) const { return {text.find(words) != std::string::npos, text}; }
  Verdict omits(std::string_view words) const { return {text.find(words) == std::string::npos, text}; }

  std::string text;
};

template <class Fn, class... Args>
Explanation explained(Fn function, const Args&... args) {
  return {jit(function).concrete(args...).explain()};
}

}  // namespace gyre::test
