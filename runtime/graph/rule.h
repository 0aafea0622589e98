// What the two files of type rules share.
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
};

}  // namespace gyre::rt
