// Each is a loop that takes one row a trip, and works on whole rows under a mask, so that shapes stay fixed. A large
// matrix goes through that loop a panel at a time, and a matrix product brings the rest up to date: most of the work
// is then in the products. Each panel has code of its own, so there are few.
#include "frontend/ops/elimination.h"

#include <gyre/function.h>
#include <gyre/functional.h>
#include <gyre/ops.h>

#include <algorithm>

#include "frontend/ops/matrices.h"

namespace gyre::frontend {
namespace elimination {

constexpr int64_t max_written_out = 4;  // rows
constexpr int64_t narrowest_panel = 64, most_panels = 10;

int64_t panel_width(const Tensor& a) {
  return std::max(narrowest_panel, (a.partial_shape()[0] / most_panels + 7) / 8 * 8);
}

bool is_one_panel(const Tensor& a, const Tensor& b, int64_t width) {
  return !a.partial_shape().is_known() || !b.partial_shape().is_known() || a.partial_shape()[0] < 2 * width;
}

// A trip for each position along the axis. Written out, a few trips have constant masks and indices.
template <class State, class Step>
State for_each_position(const Tensor& x, int axis, const Step& step, State state, const OpCall& call) {
  const int64_t size = x.partial_shape()[axis];
  if (size == any_dim || size > max_written_out) return for_loop({0, call.where}, dim(x, axis), step, state);
  for (int64_t k = 0; k < size; ++k) state = step(Tensor(k), state);
  return state;
}

Tensor never_zero(const Tensor& x) { return where(x == 0, 1, x); }

struct Echelon {
  Tensor left;  // below its diagonal, each column as it was when its turn came
  Tensor right;
  Tensor order;  // of the rows
  Tensor sign;   // of that permutation
};

// Partial pivoting. A row that equals the pivot's has a factor of exactly 1, so it cancels.
Echelon echelon_of(const Tensor& a, const Tensor& b, const OpCall& call) {
  const Tensor rows = positions_along(a, 0, 0, call.where), columns = positions_along(a, 1, 0, call.where);
  const auto step = [&](const Tensor& k, const Echelon& now) {
    const Tensor column = take(now.left, k, 1);
    const Tensor best = position_of_largest(where(rows >= k, abs(column), -1), call);
    const auto exchanged = [&](const Tensor& x) { return x.at(best).set(x[k]).at(k).set(x[best]); };
    const Tensor factors = expand_dims(where(rows > k, exchanged(column) / never_zero(column[best]), 0), 1);
    return Echelon{exchanged(now.left) - factors * where(columns > k, now.left[best], 0),
                   exchanged(now.right) - factors * now.right[best], exchanged(now.order),
                   where(best == k, now.sign, -now.sign)};
  };
  return for_each_position(a, 1, step, Echelon{a, b, rows, ones({}, a.dtype())}, call);
}

Tensor substitute_rows(const Tensor& a, const Tensor& b, const linalg::TriangularOptions& options, const OpCall& call) {
  const Tensor last = dim(a, 0) - 1, columns = positions_along(a, 0, 0, call.where);
  const Tensor divisors = never_zero(diagonal_of(a, call));
  const auto step = [&](const Tensor& trip, const Tensor& x) {
    const Tensor k = options.lower ? trip : last - trip;
    const Tensor row = b[k] - matmul(where(options.lower ? columns < k : columns > k, a[k], 0), x);
    return x.at(k).set(options.unit_diagonal ? row : row / divisors[k]);
  };
  return for_each_position(a, 0, step, zeros_like(b), call);
}

Tensor substitute_panels(const Tensor& a, const Tensor& b, const linalg::TriangularOptions& options, int64_t width,
                         const OpCall& call) {
  if (is_one_panel(a, b, width)) return substitute_rows(a, b, options, call);
  const Slice head = options.lower ? Slice{0, width} : Slice{-width},
              tail = options.lower ? Slice{width} : Slice{0, -width};
  const Tensor first = substitute_rows(a(head, head), b(head), options, call);
  const Tensor others = substitute_panels(a(tail, tail), b(tail) - matmul(a(tail, head), first), options, width, call);
  return options.lower ? concatenate({first, others}) : concatenate({others, first});
}

// What is left of the rows below a panel, where `lower` times `upper` is what its pivots take from each row. A row with
// a factor of 1 may equal that pivot's. Subtracting the pivot's own equation changes nothing, but then all of it
// cancels.
Tensor reduced_rows(const Tensor& rows, const Tensor& lower, const Tensor& upper, int64_t width) {
  const Slice tail{width};
  const Tensor twin = max(where(lower(tail) == 1, arange(width), -1), 1), has_twin = expand_dims(twin >= 0, 1);
  const auto beside_twin = [&](const Tensor& x) { return x(tail) - where(has_twin, x[maximum(twin, 0)], 0); };
  return beside_twin(rows) - matmul(beside_twin(lower), upper);
}

Elimination eliminate_panels(const Tensor& a, const Tensor& b, int64_t width, const OpCall& call) {
  if (is_one_panel(a, b, width)) {
    const Echelon all = echelon_of(a, b, call);
    return {substitute_rows(all.left, all.right, {.lower = false}, call), diagonal_of(all.left, call), all.sign};
  }
  const int64_t size = a.shape()[0];
  const Slice all, head{0, width}, unknowns{0, size - width}, sides{size - width};
  const Echelon panel = echelon_of(a(all, head), b(all, Slice{0, 0}), call);
  const Tensor corner = panel.left(head), pivots = diagonal_of(corner, call);
  const Tensor lower = where(expand_dims(arange(size), 1) == arange(width), 1, tril(panel.left) / never_zero(pivots));
  const Tensor rows = concatenate({a(all, Slice{width}), b}, 1)[panel.order];
  const Tensor upper = substitute_rows(lower(head), rows(head), {.unit_diagonal = true}, call);
  const Tensor below = reduced_rows(rows, lower, upper, width);
  const Elimination rest = eliminate_panels(below(all, unknowns), below(all, sides), width, call);
  const Tensor first =
      substitute_rows(corner, upper(all, sides) - matmul(upper(all, unknowns), rest.x), {.lower = false}, call);
  return {concatenate({first, rest.x}), concatenate({pivots, rest.pivots}), panel.sign * rest.sign};
}

// The first rows of the transposed factor, from as many columns of the matrix.
Tensor cholesky_rows(const Tensor& a, const OpCall& call) {
  const Tensor columns = positions_along(a, 0, 0, call.where), given = transpose(a);
  const auto step = [&](const Tensor& k, const Tensor& upper) {
    const Tensor rest = given[k] - matmul(take(upper, k, 1), upper), root = sqrt(rest[k]);
    return upper.at(k).set(where(columns > k, rest / root, where(columns == k, root, 0)));
  };
  return for_each_position(a, 1, step, zeros_like(given), call);
}

}  // namespace elimination

Tensor diagonal_of(const Tensor& a, const OpCall& call) {
  const Tensor rows = positions_along(a, 0, 0, call.where);
  return a(rows, rows);
}

Elimination eliminate(const Tensor& a, const Tensor& b, const OpCall& call) {
  return elimination::eliminate_panels(a, b, elimination::panel_width(a), call);
}

Tensor substitute(const Tensor& a, const Tensor& b, const linalg::TriangularOptions& options, const OpCall& call) {
  if (b.partial_shape()[1] == 1) return elimination::substitute_rows(a, b, options, call);  // no product to gain from
  return elimination::substitute_panels(a, b, options, elimination::panel_width(a), call);
}

Tensor cholesky_factor(const Tensor& a, const OpCall& call) {
  const int64_t width = elimination::panel_width(a);
  std::vector<Tensor> panels;
  const auto add = [&](const Tensor& rows) { panels.push_back(pad(rows, {{0, 0}, {std::ssize(panels) * width, 0}})); };
  Tensor rest = a;
  while (!elimination::is_one_panel(rest, rest, width)) {
    const Tensor rows = elimination::cholesky_rows(rest(Slice{}, Slice{0, width}), call),
                 beside = rows(Slice{}, Slice{width});
    add(rows);
    rest = rest(Slice{width}, Slice{width}) - matmul(transpose(beside), beside);
  }
  if (panels.empty()) return elimination::cholesky_rows(a, call);
  add(elimination::cholesky_rows(rest, call));
  return concatenate(panels);
}

}  // namespace gyre::frontend
