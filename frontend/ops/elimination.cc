// Each is a loop that takes one row a trip, and works on whole rows under a mask, so that shapes stay fixed. A large
// matrix goes through that loop a panel at a time, and a matrix product brings the rest up to date: most of the work
// is then in the products. The panels are the trips of one loop, over slices whose lengths shrink as it runs.
#include "frontend/ops/elimination.h"

#include <gyre/function.h>
#include <gyre/functional.h>
#include <gyre/ops.h>

#include <algorithm>

#include "frontend/ops/matrices.h"

namespace gyre::frontend {
namespace elimination {

constexpr int64_t max_written_out = 4;  // rows

// A wider panel has more of the work in its rows' loop, and a narrower one passes over the rest more often.
int64_t panel_width(const Tensor& a) {
  const int64_t size = a.partial_shape()[0];
  return size < 500 ? 24 : size < 1500 ? 32 : 64;
}

bool is_one_panel(const Tensor& a, const Tensor& b) {
  constexpr int64_t min_panels = 3;
  return !a.partial_shape().is_known() || !b.partial_shape().is_known() ||
         a.partial_shape()[0] < min_panels * panel_width(a);
}

// A trip for the first row of each panel. The last panel steps back, and makes some rows again.
template <class Step>
Tensor for_each_panel(const Tensor& a, const Step& step, Tensor state, const OpCall& call) {
  const int64_t size = a.shape()[0], width = panel_width(a);
  const auto trip = [&](const Tensor& panel, const Tensor& now) {
    return step(minimum(panel * width, size - width), now);
  };
  return for_loop({0, call.where}, (size + width - 1) / width, trip, std::move(state));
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

Tensor substitute_panels(const Tensor& a, const Tensor& b, const linalg::TriangularOptions& options,
                         const OpCall& call) {
  const int64_t width = panel_width(a);
  const auto step = [&](const Tensor& done, const Tensor& x) {
    const Tensor first = options.lower ? done : a.shape()[0] - width - done, own = first + arange(width);
    const Slice known = options.lower ? Slice{0, first} : Slice{first + width};
    const Tensor rest = b[own] - matmul(a(own, known), x(known));
    return x.at(own).set(substitute_rows(a(expand_dims(own, 1), own), rest, options, call));
  };
  return for_each_panel(a, step, zeros_like(b), call);
}

// A panel's columns are its rows here, so that each is a run in memory.
struct Panel {
  Tensor columns;  // the pivots' rows down to the diagonal, and their factors below it
  Tensor order;
  Tensor sign;
};

Panel factor_panel(const Tensor& columns, const Tensor& sign, const OpCall& call) {
  const Tensor rows = positions_along(columns, 1, 0, call.where);
  const auto step = [&](const Tensor& k, const Panel& now) {
    const Tensor best = argmax(call(where(rows >= k, abs(now.columns[k]), -1)), 0);
    const Tensor pivot_row = take(now.columns, best, 1), displaced = take(now.columns, k, 1);
    const Tensor exchanged = now.columns.at(Slice{}, best).set(displaced).at(Slice{}, k).set(pivot_row);
    const Tensor column = exchanged[k], factors = where(rows > k, column / never_zero(pivot_row[k]), 0);
    const Slice later{k + 1};
    return Panel{exchanged.at(k)
                     .set(where(rows > k, factors, column))
                     .at(later)
                     .add(expand_dims(-pivot_row(later), 1) * factors),
                 now.order.at(best).set(now.order[k]).at(k).set(now.order[best]),
                 where(best == k, now.sign, -now.sign)};
  };
  return for_each_position(columns, 0, step, Panel{columns, rows, sign}, call);
}

// The equations, with their right sides as further columns.
struct System {
  Tensor rows;
  Tensor sign;
};

// Chooses the pivots of a panel of columns, and takes their multiples from the rows below.
System eliminate_panel(const System& system, const Tensor& first, int64_t width, const OpCall& call) {
  const Tensor within = arange(width), own = first + within;
  const Slice all, rest{first + width};
  const Panel panel = factor_panel(transpose(system.rows(Slice{first}, own)), system.sign, call);
  const Tensor corner = transpose(panel.columns(all, within)), chosen = panel.order[within];
  const Tensor heads = system.rows(first + chosen, rest);
  const Tensor upper = substitute_rows(corner, heads, {.unit_diagonal = true}, call);
  // Below the panel, only the places that the pivots came from hold other rows than before.
  Tensor rows = system.rows.at(first + chosen, rest).set(system.rows(first + panel.order[chosen], rest));
  rows = rows.at(own, rest).set(upper).at(expand_dims(own, 1), own).set(corner);

  // A row with a factor of 1 may equal that pivot's. Subtracting the pivot's own equation changes nothing, but then all
  // of it cancels.
  const Tensor lower = transpose(panel.columns(all, Slice{width}));
  const Tensor twin = max(where(lower == 1, within, -1), 1);
  const auto of_twin = [&](const Tensor& x) { return where(expand_dims(twin >= 0, 1), x[maximum(twin, 0)], 0); };
  const Tensor factors = lower - of_twin(tril(corner, -1) + eye(width, corner.dtype()));
  const Tensor taken = of_twin(heads) + matmul(factors, upper);
  return {rows.at(rest, rest).add(-taken), panel.sign};
}

Elimination eliminate_rows(const Tensor& a, const Tensor& b, const OpCall& call) {
  const Echelon all = echelon_of(a, b, call);
  return {substitute_rows(all.left, all.right, {.lower = false}, call), diagonal_of(all.left, call), all.sign};
}

// The first rows of the transposed factor, from as many of the transposed matrix.
Tensor cholesky_rows(const Tensor& given, const OpCall& call) {
  const Tensor columns = positions_along(given, 1, 0, call.where);
  const auto step = [&](const Tensor& k, const Tensor& upper) {
    const Tensor rest = given[k] - matmul(take(upper, k, 1), upper), root = sqrt(rest[k]);
    return upper.at(k).set(where(columns > k, rest / root, where(columns == k, root, 0)));
  };
  return for_each_position(given, 0, step, zeros_like(given), call);
}

}  // namespace elimination

Tensor diagonal_of(const Tensor& a, const OpCall& call) {
  const Tensor rows = positions_along(a, 0, 0, call.where);
  return a(rows, rows);
}

Elimination eliminate(const Tensor& a, const Tensor& b, const OpCall& call) {
  using namespace elimination;
  if (is_one_panel(a, b)) return eliminate_rows(a, b, call);
  const int64_t size = a.shape()[0], width = panel_width(a), panels = (size - 1) / width;
  const auto step = [&](const Tensor& panel, const System& now) {
    return eliminate_panel(now, panel * width, width, call);
  };
  const auto [rows, sign] =
      for_loop({0, call.where}, panels, step, System{concatenate({a, b}, 1), ones({}, a.dtype())});
  const Slice head{0, panels * width}, tail{panels * width, size}, sides{size};
  const Elimination last = eliminate_rows(rows(tail, tail), rows(tail, sides), call);
  const Tensor known = rows(head, sides) - matmul(rows(head, tail), last.x);
  return {concatenate({substitute(rows(head, head), known, {.lower = false}, call), last.x}),
          concatenate({diagonal_of(rows(head, head), call), last.pivots}), sign * last.sign};
}

Tensor substitute(const Tensor& a, const Tensor& b, const linalg::TriangularOptions& options, const OpCall& call) {
  using namespace elimination;
  return is_one_panel(a, b) ? substitute_rows(a, b, options, call) : substitute_panels(a, b, options, call);
}

Tensor cholesky_factor(const Tensor& a, const OpCall& call) {
  using namespace elimination;
  if (is_one_panel(a, a)) return cholesky_rows(transpose(a), call);
  const auto step = [&](const Tensor& first, const Tensor& upper) {
    const Tensor own = first + arange(panel_width(a));
    const Slice above{0, first}, rest{first};
    const Tensor given = transpose(a(rest, own)) - matmul(transpose(upper(above, own)), upper(above, rest));
    return upper.at(own, rest).set(cholesky_rows(given, call));
  };
  return for_each_panel(a, step, zeros_like(a), call);
}

}  // namespace gyre::frontend
