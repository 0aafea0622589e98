// What a trace cannot see gives the right result or an error.
#include <array>
#include <chrono>
#include <cmath>
#include <thread>

#include "runtime/threads/stack.h"
#include "tests/frontend/support.h"

namespace {

// Eagerly the program gives `expected`. Compiled, it is refused on every call, with a line of this file.
void check_refused(const std::string& expected, const char* remedy, const Unary& fn, const Tensor& x,
                   const FunctionOptions& options = {}) {
  CHECK(text_of(fn(x)) == expected);
  const auto compiled = jit(fn, options);
  CHECK_ERROR(TraceError, remedy, compiled(x));
  CHECK_ERROR(TraceError, "unseen_test.cc:", compiled(x));
}

// As under Clang's AddressSanitizer, which moves them to the heap.
#ifdef __clang__
constexpr bool locals_leave_the_stack = __has_feature(address_sanitizer);
#else
constexpr bool locals_leave_the_stack = false;
#endif

Tensor above_one(const Tensor& x) { return take(x, flatnonzero(x > 1)); }

}  // namespace

TEST_CASE("an unknown size cannot be read as a number") {
  const Tensor x = ints({1, 2, 3, 4});
  check_refused("f64[]: 3", "dim(", [](Tensor v) { return sum(above_one(v)) / above_one(v).size(); }, x);
  const auto count = [](Tensor v) {
    Tensor trips = 0;
    for_(0, above_one(v).shape()[0], [&](Tensor) { trips += 1; });
    return trips;
  };
  check_refused("i32[]: 3", "dim(", count, x);
  const FunctionOptions any_length{.signature = {Spec{{any_dim}, i32}}};
  check_refused("i32[]: 4", "dim(", [](Tensor v) { return v[v.shape()[0] - 1]; }, x, any_length);
  const auto through_a_copy = [](Tensor v) {
    Shape copy = v.shape();
    return Tensor(*copy.begin());
  };
  check_refused("i64[]: 4", "dim(", through_a_copy, x, any_length);
  check_refused("boolean[]: 0", "dim(", [](Tensor v) { return Tensor(v.shape() == above_one(v).shape()); }, x);

  const auto known_axes = [](Tensor v) {
    CHECK(v.partial_shape()[0] == any_dim);
    CHECK(to_string(v.shape()) == "[?, 3]");
    return zeros(v.shape().slice(1), i64) + v.shape()[1];
  };
  CHECK(text_of(jit(known_axes, {.signature = {Spec{{any_dim, 3}, f32}}})(ones({2, 3}))) == "i64[3]: 3 3 3");
}

TEST_CASE("an argument may not hide behind a pointer") {
  struct Model {
    Tensor weights;
  };
  class Handle {
    [[maybe_unused]] const Model* model_ = nullptr;
  };
  CHECK(detail::may_refer_to_an_object<const Model*>);
  CHECK(detail::may_refer_to_an_object<std::reference_wrapper<Model>>);
  CHECK(detail::may_refer_to_an_object<std::vector<Tensor>::iterator>);
  CHECK(detail::may_refer_to_an_object<Handle>);
  CHECK_FALSE(detail::may_refer_to_an_object<Tensor (*)(Tensor)>);
  const auto ticks = jit([](Tensor x, std::chrono::seconds time) { return x + time.count(); });
  CHECK(text_of(ticks(1, std::chrono::seconds(2)) + ticks(1, std::chrono::seconds(3))) == "i32[]: 7");
}

TEST_CASE("a number that does not fit is an error") {
  const auto refused = [](const Unary& fn, const Tensor& x) { check_error_everywhere<ValueError>("not fit", fn, x); };
  refused([](Tensor v) { return v.at(0).set(int64_t{5000000000}); }, ints({1}));
  refused([](Tensor v) { return v.at(v).add(1e10); }, ints({0}));
  refused([](Tensor v) { return v.at(0).set(NAN); }, ints({1}));
  refused([](Tensor v) { return v.at(0).set(1e50); }, ones({1}));
  refused([](Tensor v) { return full_like(v, 256); }, ones({1}, u8));
  refused([](Tensor v) { return full_like(v, 65520); }, ones({1}, f16));
  CHECK_ERROR(ValueError, "not fit", Variable(0).assign(int64_t{1} << 31));
  check_unary("f16[1]: 65504", [](Tensor v) { return full_like(v, 65519); }, ones({1}, f16));
  check_unary("f32[1]: -inf", [](Tensor v) { return v.at(0).set(-INFINITY); }, ones({1}));
  check_unary("f64[1]: 1e+50", [](Tensor v) { return v * 1e50; }, ones({1}));
  CHECK(text_of(astype(257, u8)) == "u8[]: 1");
}

TEST_CASE("an update may have spare leading axes of size 1") {
  check_unary("f32[3]: 1 0 1", [](Tensor at) { return zeros({3}).at(at).set(ones({1, 2})); }, ints({0, 2}));
  check_unary("f32[2, 2]: 0 1 0 1", [](Tensor at) { return zeros({2, 2}).at(Slice{}, at).add(ones({1, 1, 2})); }, 1);
}

TEST_CASE("a jitted function cannot keep state in a tensor that it captured") {
  Tensor w = 1;
  check_refused("i32[]: 2", "Variable", [&](Tensor x) { return w = w + x; }, 1);
  check_refused("i32[]: 4", "Variable", [&](Tensor x) { return x + (w += 1); }, 1);
  const auto in_a_loop = [&](Tensor x) {
    for_(0, x, [&](Tensor) { w *= 2; });
    return w;
  };
  check_refused("i32[]: 12", "Variable", in_a_loop, 2);
  CHECK(text_of(w) == "i32[]: 12");

  Tensor lazy;
  CHECK_ERROR(TraceError, "Variable", jit([&](Tensor x) { return lazy = lazy.is_defined() ? lazy + x : x; })(1));
  CHECK_FALSE(lazy.is_defined());
  std::optional<Tensor> kept;
  CHECK_ERROR(TraceError, "Variable", jit([&](Tensor x) { return kept.emplace(kept ? *kept + x : x); })(1));
}

TEST_CASE("host state that changes from trip to trip is refused") {
  const char* remedy = "Keep that state in a Tensor";
  const auto time = [](Tensor x) {
    double t = 0;
    for_(0, 3, [&](Tensor) { x += t, t += 0.5; });
    return x;
  };
  check_refused("f64[]: 1.5", remedy, time, 0.0);
  const auto inner_counter = [](Tensor x) {
    int seed = 0;
    for_(0, 2, [&](Tensor) { x = for_loop(0, 2, [k = seed++](Tensor, Tensor s) { return s + k; }, x); });
    return x;
  };
  check_refused("i32[]: 2", remedy, inner_counter, 0);
  const auto swapped = [](Tensor x) {
    std::vector<Tensor> now = {x}, next = {x};
    for_(0, 3, [&](Tensor) { next[0] = now[0] * 2, std::swap(now, next); });
    return now[0];
  };
  check_refused("i32[]: 8", remedy, swapped, 1);
  const auto rotating = [](Tensor x) {
    std::vector<Tensor> slots(2, Tensor(0));
    size_t at = 0;
    for_(0, 2, [&](Tensor) { slots[at++] = x; });
    return slots[1];
  };
  check_refused("i32[]: 1", remedy, rotating, 1);
  const auto least = [](Tensor xs) {
    Tensor best, found = 0;
    for_each(xs, [&](Tensor v) { found = best = best.is_defined() ? minimum(best, v) : v; });
    return found;
  };
  check_refused("i32[]: 1", "value before the loop", least, ints({1, 2}));
  const auto mapped = [](Tensor xs) { return vmap([n = std::make_shared<int>()](Tensor x) { return x + ++*n; })(xs); };
  check_refused("i32[2]: 1 2", remedy, mapped, ints({0, 0}));
  const auto scanned = [](Tensor xs) {
    return scan([n = 0](Tensor c, Tensor x) mutable { return std::pair{c, x + ++n}; }, 0, xs).second;
  };
  check_refused("i32[2]: 1 2", remedy, scanned, ints({0, 0}));
}

TEST_CASE("a local that a body writes is refused, however late it matters" * doctest::skip(locals_leave_the_stack)) {
  const char* remedy = "Keep that state in a Tensor";
  const auto late = [](Tensor x) {
    int step = 0;
    for_(0, 8, [&](Tensor) { x += step++ >= 5 ? 1 : 0; });
    return x;
  };
  check_refused("i32[]: 3", remedy, late, 0);
  const auto counted = [](Tensor xs) {
    int count = 0;
    const Tensor total = scan([&](Tensor sum, Tensor x) { return ++count, std::pair{sum + x, x}; }, 0, xs).first;
    return total / count;
  };
  check_refused("f64[]: 2", remedy, counted, ints({1, 2, 3}));
  const auto flagged = [](Tensor x) {
    bool found = false;
    if_(x > 0, [&] { found = true; }, [&] { found = false; });
    return Tensor(found);
  };
  check_refused("boolean[]: 1", remedy, flagged, 1);
  const auto flagged_and_left = [](Tensor xs) {
    bool found = false;
    for_each(xs, [&](Tensor x) { if_(x < 0, [&] { found = true, break_(); }); });
    return Tensor(found);
  };
  check_refused("boolean[]: 0", remedy, flagged_and_left, ints({1, 2}));
  const auto chosen = [](Tensor x) {
    double scale = 1;
    const Tensor y = cond(x > 0, [&] { return x; }, [&] { return scale = 2, -x; });
    return y * scale;
  };
  check_refused("f64[]: 3", remedy, chosen, 3.0);
  const auto logged = [](Tensor x) {
    std::vector<int> log;
    const Tensor y = for_loop(0, 5, [&](Tensor, Tensor s) { return log.push_back(0), s; }, x);
    return y + static_cast<int>(log.size());
  };
  check_refused("i32[]: 5", remedy, logged, 0);
  CHECK_ERROR(TraceError, remedy, grad([&](Tensor x) { return astype(counted(x), f32); })(ones({3})));
}

TEST_CASE("an unrolled loop cannot count past an exit that a tensor decides" * doctest::skip(locals_leave_the_stack)) {
  const char* remedy = "Keep that state in a Tensor";
  const auto position = [](Tensor xs) {
    int at = 0;
    while_([&] { return at < 3; }, [&] { break_if(xs[at] < 0), ++at; });
    return Tensor(at);
  };
  check_refused("i32[]: 1", remedy, position, ints({1, -1, 1}));
  const auto positives = [](bool counts_on_host) {
    return [=](Tensor xs) {
      int at = 0, count = 0;
      Tensor total = 0;
      while_([&] { return at < 3; },
             [&] {
               if_(xs[at++] < 0, [] { continue_(); });
               total += 1, count += counts_on_host ? 1 : 0;
             });
      return total + count;
    };
  };
  check_refused("i32[]: 4", remedy, positives(true), ints({1, -1, 1}));
  check_unary("i32[]: 2", positives(false), ints({1, -1, 1}));
}

TEST_CASE("locals are watched however much of the stack they take" * doctest::skip(locals_leave_the_stack)) {
  const auto counts = [](Tensor x) {
    std::array<volatile char, 9 << 20> large;
    large[0] = 0;
    for_(0, 8, [&](Tensor) { large[0] = static_cast<char>(large[0] + 1); });
    return x + int{large[0]};
  };
  gyre::rt::with_stack(16 << 20, [&] { check_refused("i32[]: 8", "Keep that state", counts, 0); });
}

TEST_CASE("only the run can tell whether a branch gave a tensor its value") {
  const auto asks = [](Tensor x) {
    Tensor found;
    if_(x > 0, [&] { found = x; });
    return Tensor(found.is_defined());
  };
  check_refused("boolean[]: 1", "only some paths", asks, 1);
}

TEST_CASE("a swallowed break is an error") {
  const Unary swallows = [](Tensor x) {
    for_(0, 3, [&](Tensor) {
      try {
        break_();
      } catch (...) {
        x += 1;
      }
    });
    return x;
  };
  check_error_everywhere<TraceError>("rethrow", swallows, Tensor(0));
}

TEST_CASE("exits in a row do not nest") {
  const Unary program = [](Tensor stop) {
    Tensor total = 0;
    for_(0, 3, [&](Tensor i) {
      std::vector<Tensor> locals = {i};
      Tensor late;
      for (int k = 0; k < 140; ++k) {
        locals.push_back(locals[k] + 1);
        late = locals[k / 2];
        break_if(total == stop);
        if (k == 30) if_(i == 1, [] { continue_(); });
        total += locals.back() - late - (k - k / 2);
      }
    });
    return total;
  };
  const auto compiled = jit(program);
  for (const int stop : {5, 139, 160, 250, 1000}) {
    CHECK(text_of(program(stop)) == text_of(std::min(stop, 310)));
    CHECK(text_of(compiled(stop)) == text_of(std::min(stop, 310)));
  }
}

TEST_CASE("a stop ends the wait for a Variable") {
  const Variable shared(0);
  const auto hold = jit([&](Tensor x) {
                      while_([&] { return x > 0; }, [&] { shared.assign(shared.value() + 1); });
                    }).concrete(Tensor(1));
  const std::jthread holder([&](const std::stop_token& token) {
    const StopScope scope(token);
    CHECK_THROWS_AS(hold(Tensor(1)), Cancelled);
  });
  std::stop_source source;
  const StopScope scope(source.get_token());
  source.request_stop();
  const auto read_until_it_is_held = [&] {
    for (;; std::this_thread::yield()) shared.value();
  };
  CHECK_THROWS_AS(read_until_it_is_held(), Cancelled);
}
