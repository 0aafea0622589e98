// What a trace cannot see gives the right result or an error.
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
  CHECK(detail::refers_to_an_object<const Model*>);
  CHECK(detail::refers_to_an_object<std::reference_wrapper<Model>>);
  CHECK(detail::refers_to_an_object<std::vector<Tensor>::iterator>);
  CHECK_FALSE(detail::refers_to_an_object<Tensor (*)(Tensor)>);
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
