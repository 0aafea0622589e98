// Op::sort on memory that the caller provides, which is how compiled code runs it too.
#pragma once

#include <cstdint>

#include "runtime/graph/attributes.h"

namespace gyre::rt {

struct SortPlan {
  Sorting sorting;
  Spec x;
  int64_t lines_per_rank;  // how many in a row share an element of the second operand

  SortPlan(const Sorting& how, const Spec& operand, const Shape& ranks)
      : sorting(how), x(operand), lines_per_rank(x.shape.slice(ranks.rank(), x.shape.rank() - 1).elements()) {}

  int64_t lines() const { return x.shape.slice(0, x.shape.rank() - 1).elements(); }
  int64_t scratch_words() const { return 2 * x.shape[-1]; }
};

// Emitted code fills it as a row of words, in this order.
struct SortCall {
  const void* x;
  const int64_t* ranks;
  void* result;
  int64_t* scratch;
  int64_t first_line, last_line;
  int64_t lengths[max_rank];  // where each axis of x ends; nothing beyond is read or written
};

// Allocates nothing, and throws only Cancelled.
void sort_lines(const SortPlan& plan, const SortCall& call);

}  // namespace gyre::rt
