// However an update is spelled, a loop copies no array of which it changes a part, and explain() shows the true copies.
#include <functional>
#include <utility>

#include "tests/compiler/explained.h"
#include "tests/frontend/support.h"

namespace gyre::test {
namespace {

constexpr int64_t cells = 300;

// One trip: it may change `x`, and add to `total`.
using Trip = std::function<void(Tensor& x, Tensor& total, Tensor i)>;

Tensor place_of(const Tensor& i, int step) { return i * step % 13; }

Explanation explained_trips(const Trip& trip, const Shape& shape = {cells}) {
  const Unary program = [&](Tensor x) {
    Tensor total = 0.0;
    for_(0, 40, [&](Tensor i) { trip(x, total, i); });
    return concatenate({flatten(x), reshape(total, {1})});
  };
  const Tensor x = reshape(astype(arange(shape.elements()) * 7 % 11, f64), shape);
  check_unary(text_of(program(x)), program, x);
  return explained(program, x);
}

void check_no_copies(const Trip& trip, const Shape& shape = {cells}) {
  const Explanation explanation = explained_trips(trip, shape);
  CHECK(explanation.says("writes in place"));
  CHECK(explanation.omits("on each trip"));
}

TEST_CASE("an update under where or cond copies nothing") {
  check_no_copies([](Tensor& x, Tensor&, Tensor i) { x = where(x[i] > 4, x.at(place_of(i, 5)).set(-x[i]), x); });
  check_no_copies([](Tensor& x, Tensor&, Tensor i) { x = where(x[i] > 4, x, x.at(place_of(i, 5)).add(1)); });
  check_no_copies([](Tensor& x, Tensor&, Tensor i) {
    x = where(x[i] > 4, x.at(Slice{2, 5}).set(i), where(i % 3 == 0, x.at(i).set(1).at(i + 1).set(2), x));
  });
  check_no_copies([](Tensor& x, Tensor&, Tensor i) {
    x = cond(x[i] > 4, [&] { return x.at(place_of(i, 5)).set(0); }, [&] { return x; });
  });
}

TEST_CASE("a proposal is made in place, and taken back if it is refused") {
  const auto propose = [](const Tensor& x, const Tensor& i) {
    const Tensor j = place_of(i, 3);
    return x.at(i).set(x[j]).at(j).set(x[i]);
  };
  const auto energy = [](const Tensor& x, const Tensor& i) { return x[place_of(i, 3)] * x[i + 1]; };
  check_no_copies([&](Tensor& x, Tensor&, Tensor i) {
    const Tensor proposal = propose(x, i);
    x = where(energy(proposal, i) < energy(x, i), proposal, x);
  });
  check_no_copies([&](Tensor& x, Tensor& total, Tensor i) {
    const Tensor proposal = propose(x, i);
    if_(energy(proposal, i) < energy(x, i), [&] { x = proposal; });
    total += x[3];
  });
}

TEST_CASE("the old value can be read after an update") {
  const Trip follows_new_value = [](Tensor& x, Tensor& total, Tensor i) {
    const Tensor old = x;
    x = x.at(place_of(i, 2)).add(1);
    total += old[astype(x[place_of(i, 4)], i32)];
  };
  check_no_copies(follows_new_value);
  CHECK(explained_trips(follows_new_value).says("is undone in place"));
  check_no_copies([](Tensor& x, Tensor& total, Tensor i) {
    const Tensor old = x;
    if_(x[i] > 4, [&] { x = x.at(place_of(i, 2)).set(i); });
    total += old[place_of(i, 4)];
  });
}

TEST_CASE("a trip that changes an outer array for its own use restores it") {
  check_no_copies([](Tensor& x, Tensor& total, Tensor i) { total += sum(square(x.at(i).add(0.5))); });
}

TEST_CASE("an update through a row touches only its elements") {
  const Trip through_row = [](Tensor& x, Tensor& total, Tensor i) {
    const Tensor r = i % 3, before = x[r];
    Tensor row = before.at(place_of(i, 5)).set(i);
    row = row.at(7).add(row[place_of(i, 2)]);
    x = x.at(r).set(row);
    total += before[astype(x(r, 1), i32)];
  };
  check_no_copies(through_row, {3, cells});
  CHECK(explained_trips(through_row, {3, cells}).says("changes only the elements that changed in the row"));
}

TEST_CASE("buffers that are swapped trade addresses, in nested loops and in branches too") {
  const Unary program = [](Tensor a) {
    Tensor b = a + 1;
    for_(0, 11, [&](Tensor i) {
      for_(0, i, [&](Tensor j) {
        b = b.at(j).set(a[i] + b[j + 1]);
        std::swap(a, b);
      });
      if_(a[i] > 9, [&] { std::swap(a, b); });
    });
    return a - 2 * b;
  };
  const Tensor x = astype(arange(cells), f64);
  check_unary(text_of(program(x)), program, x);
  CHECK(explained(program, x).says("alternates between two buffers of 2400 bytes"));
  CHECK(explained(program, x).omits("on each trip"));
}

TEST_CASE("a stencil has two buffers, and an elementwise carry one") {
  CHECK(
      explained_trips([](Tensor& x, Tensor&, Tensor) { x = flip(x) - x / 2; }).says("alternates between two buffers"));
  CHECK(explained_trips([](Tensor& x, Tensor&, Tensor i) { x = x / 2 + i; }).says("carries 2400 bytes in place"));
}

TEST_CASE("the best so far is copied only when it improves") {
  const Unary program = [](Tensor x) {
    Tensor best = x;
    for_(0, 30, [&](Tensor i) {
      x = x.at(i % 2).add(i % 5 - 2);
      best = where(x[0] > best[0], x, best);
    });
    return best;
  };
  const Tensor x = zeros({cells}, f64);
  check_unary(text_of(program(x)), program, x);
  CHECK(explained(program, x).says("is a branch"));
}

TEST_CASE("a copy that is truly needed is explained") {
  const Explanation both = explained_trips([](Tensor& x, Tensor& total, Tensor i) {
    const Tensor changed = x.at(i).set(-1);
    total += sum(changed * x);
    x = changed;
  });
  CHECK(both.says("copies 2400 bytes on each trip of the loop at "));
  CHECK(both.says("before it changes a part, because the original is still needed by the mul at "));
  CHECK(both.says("copies 2400 bytes once, to start a carried value, because the caller's array"));
  const auto shift = [](Tensor& x, Tensor&, Tensor i) { x = concatenate({x(Slice{1}), full({1}, i, f64)}); };
  CHECK(explained_trips(shift).says("copies 2392 bytes on each trip of the loop at "));
}

}  // namespace
}  // namespace gyre::test
