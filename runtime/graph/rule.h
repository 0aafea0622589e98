// What the files of type rules share. An unknown size passes every test that some size would pass; the rule runs again
// once it is known.
#pragma once

#include <gyre/error.h>

#include "runtime/faults.h"
#include "runtime/format.h"
#include "runtime/graph/type_rules.h"
#include "runtime/location.h"

namespace gyre::rt {

// One use of an op, to be typed.
struct Rule {
  Op op;
  TypeSpan operands;
  const Attributes& attributes;
  Location where;

  const Shape& shape(size_t operand) const { return operands[operand]->shape; }
  DType dtype(size_t operand) const { return operands[operand]->dtype; }

  template <class T>
  const T& get() const {
    const T* found = std::get_if<T>(&attributes);
    if (found == nullptr) fail<InternalError>("the wrong kind of attributes");
    return *found;
  }

  template <class Exception, class... Args>
  [[noreturn]] void fail(fmt::format_string<const Args&...> problem, const Args&... args) const {
    throw Exception(message(fmt::format(problem, args...)));
  }

  std::string message(const std::string& problem) const;
  void require_operand_count() const;
  void require_size_limit(const Type& result) const;
  void require_domain(DType given) const;
  // An axis of the first operand.
  int require_axis(int axis) const;
  // The one dtype of operands [first, last).
  DType shared_dtype(size_t first, size_t last) const;
  // What the operands from `first` on broadcast to.
  Shape broadcast_operands(size_t first) const;
  // That of a NewType.
  Shape new_shape() const;
};

inline bool may_equal(int64_t a, int64_t b) { return a == b || a == any_dim || b == any_dim; }

Type rearranged(const Rule& rule);

}  // namespace gyre::rt
