#include <gyre/dlpack.h>

#include <random>

#include "frontend/io/dlpack_abi.h"
#include "tests/frontend/support.h"

namespace {

Tensor counting(const Shape& shape) { return reshape(arange(shape.elements(), i32), shape); }

// Valid indices for a tensor whose axes all have at least three positions.
std::vector<Index> random_indices(std::mt19937& random, int rank) {
  const auto pick = [&](int low, int high) { return low + static_cast<int>(random() % (high - low + 1)); };
  std::vector<Index> indices;
  bool has_ellipsis = false;
  bool has_new_axis = false;
  for (int left = pick(1, rank); left > 0; --left) {
    if (pick(0, 7) == 0 && !std::exchange(has_new_axis, true)) indices.emplace_back(new_axis);
    if (pick(0, 7) == 0 && !std::exchange(has_ellipsis, true)) indices.emplace_back(ellipsis);
    const Index choices[] = {pick(-3, 2),
                             Slice{},
                             Slice{pick(-4, 2), pick(-1, 5), pick(1, 2)},
                             Slice{.step = -1},
                             Tensor(pick(-3, 2)),
                             ints({pick(-3, 2), pick(-3, 2)}),
                             tensor<int64_t>({2, 1}, {pick(-3, 2), pick(-3, 2)})};
    indices.push_back(choices[pick(0, 6)]);
  }
  return indices;
}

}  // namespace

static_assert(!std::is_assignable_v<Tensor, Tensor>, "x[i] = v must not compile");

TEST_CASE("elements are read with their own type, from a tensor that has them") {
  CHECK(Tensor(size_t{3}).item<int64_t>() == 3);
  CHECK(tensor<bool>({2}, std::vector{true, false}).to_vector<bool>() == std::vector{true, false});
  CHECK_ERROR(DTypeError, "is i32[], not f32", Tensor(1).item<float>());
  CHECK_ERROR(ShapeError, "exactly one", ints({1, 2}).item<int32_t>());
  CHECK_ERROR(ShapeError, "takes 4 values, not 3", tensor<float>({2, 2}, {1, 2, 3}));
  CHECK_ERROR(TraceError, "never given a value", Tensor() + 1);
  CHECK(Tensor(UINT64_MAX).item<uint64_t>() == UINT64_MAX);
}

TEST_CASE("indexing follows NumPy") {
  const Tensor x = counting({2, 3, 4});
  const Tensor pair = ints({1, 0});
  check_unary("i32[2]: 7 19", [](Tensor t) { return t(Slice{}, 1, -1); }, x);
  check_unary("i32[1, 2]: 23 21", [](Tensor t) { return t(1, new_axis, ellipsis, 2, Slice{.step = -2}); }, x);
  check_unary("i32[2, 2]: 5 0 17 12", [&](Tensor t) { return t(Slice{}, pair, pair); }, x);
  check_unary("i32[2, 3]: 13 17 21 0 4 8", [&](Tensor t) { return t(pair, Slice{}, pair); }, x);
  check_unary("i32[2, 3]: 1 5 9 0 4 8", [&](Tensor t) { return t(0, Slice{}, pair); }, x);
  check_unary("i32[0, 3, 4]:", [](Tensor t) { return t[Slice{5}]; }, x);
  check_unary("i32[3]: 0 3 2", [](Tensor t) { return t.at(ints({1, 1})).add(1); }, counting({3}));
  check_unary("i32[2, 2]: 0 8 2 9", [](Tensor t) { return t.at(Slice{}, 1).set(ints({8, 9})); }, counting({2, 2}));

  check_error_everywhere<IndexError, Unary>("index 3", [](Tensor t) { return t(0, 3); }, x);
  CHECK_ERROR(IndexError, "tensor_test.cc", x[2]);
  CHECK_ERROR(IndexError, "too many", x(0, 0, 0, 0));
  CHECK(text_of(x[x > 0]) == text_of(take(flatten(x), flatnonzero(x > 0))));
  CHECK_ERROR(ValueError, "step", x[Slice{.step = 0}]);
  CHECK_ERROR(ShapeError, "does not fit a part of shape [4]", x.at(0, 0).set(zeros({2, 4}, i32)));
}

TEST_CASE("set and add write just where the same indices read") {
  std::mt19937 random(1);
  const Tensor x = counting({3, 4, 3, 5});
  for (int round = 0; round < 300; ++round) {
    CAPTURE(round);
    const std::vector<Index> indices = random_indices(random, x.rank());
    const Tensor places = x(indices);
    std::vector<int32_t> replaced = x.to_vector<int32_t>();
    std::vector<int32_t> added = replaced;
    int32_t update = 1000;
    for (const int32_t place : places.data<int32_t>()) {
      replaced[place] = update;
      added[place] += update++;
    }
    const Tensor updates = counting(places.shape()) + 1000;
    REQUIRE(x.at(indices).set(updates).shape() == x.shape());
    REQUIRE(x.at(indices).set(updates).to_vector<int32_t>() == replaced);
    REQUIRE(x.at(indices).add(updates).to_vector<int32_t>() == added);
    if (round % 10 != 0) continue;
    const auto any_size = jit<Unary>([&](Tensor t) { return t.at(indices).add(updates + t(indices) - places); },
                                     {.signature = {{{any_dim, any_dim, any_dim, any_dim}, i32}}});
    REQUIRE(any_size(x).to_vector<int32_t>() == added);
  }
}

TEST_CASE("a bad constant index in an untaken branch does not raise") {
  const Unary guarded = [](Tensor x) { return cond(x[0] > 5, [&] { return x[9]; }, [&] { return x[1]; }); };
  check_unary("i32[]: 2", guarded, ints({1, 2}));
  CHECK_THROWS_AS(call_compiled(guarded, ints({6, 2})), IndexError);
}

TEST_CASE("a borrowed buffer is read live, released once, and frozen when captured or stored") {
  float buffer[2] = {1, 2};
  int releases = 0;
  {
    const Tensor borrowed = borrow(buffer, {2}, f32, [&] { ++releases; });
    const auto captures = jit<Unary>([&](Tensor x) { return x + borrowed; });
    captures(0.0F);
    const Variable stored(borrowed);
    buffer[0] = 5;
    CHECK(text_of(borrowed) == "f32[2]: 5 2");
    CHECK(text_of(captures(0.0F)) == "f32[2]: 1 2");
    CHECK(text_of(stored.value()) == "f32[2]: 1 2");
    CHECK(releases == 0);
  }
  CHECK(releases == 1);
  CHECK_ERROR(ValueError, "aligned", borrow(reinterpret_cast<char*>(buffer) + 1, {1}, f32));
  CHECK_ERROR(ValueError, "null", borrow(nullptr, {1}, f32));
}

TEST_CASE("a consumer of DLPack is told not to write, or gets a copy") {
  const Tensor original = ones({3});
  DLManagedTensorVersioned *shared = to_dlpack_versioned(original), *copied = to_dlpack_versioned(original, true);
  DLManagedTensor* old = to_dlpack(original);
  CHECK(shared->version.major == 1);
  CHECK(shared->flags == 1);
  CHECK(copied->flags == 2);
  for (void* data : {copied->dl_tensor.data, old->dl_tensor.data}) *static_cast<float*>(data) = 7;
  CHECK(sum(original).item<float>() == 3);
  CHECK(sum(from_dlpack(copied) + from_dlpack(old)).item<float>() == 18);

  shared->version.major = 2;
  CHECK_ERROR(ValueError, "DLPack 2.0", from_dlpack(shared));
  shared->deleter(shared);

  DLManagedTensorVersioned* empty = to_dlpack_versioned(zeros({0, 2}));
  CHECK(empty->dl_tensor.data == nullptr);
  CHECK(from_dlpack(empty).shape() == Shape{0, 2});
}

TEST_CASE("DLPack shares dense tensors and reads strided ones") {
  for (const DType dtype : {f32, i64, u8, bf16, boolean}) {
    const Tensor original = astype(counting({2, 3}), dtype);
    const Tensor back = from_dlpack(to_dlpack_versioned(original));
    CHECK(text_of(back) == text_of(original));
    CHECK((back.raw_data() == original.raw_data()) == (dtype != boolean));
  }

  int32_t elements[] = {0, 1, 2, 3, 4, 5};
  int64_t shape[] = {3, 2};
  int64_t strides[] = {-1, 3};
  int deletions = 0;
  DLManagedTensor managed{{elements, {kDLCPU, 0}, 2, {kDLInt, 32, 1}, shape, strides, 2 * sizeof(int32_t)},
                          &deletions,
                          [](DLManagedTensor* self) { ++*static_cast<int*>(self->manager_ctx); }};
  CHECK(text_of(from_dlpack(&managed)) == "i32[3, 2]: 2 5 1 4 0 3");
  CHECK(deletions == 1);
  managed.dl_tensor.dtype.code = kDLComplex;
  CHECK_THROWS_AS(from_dlpack(&managed), DTypeError);
  managed.dl_tensor.device.device_type = kDLCUDA;
  CHECK_ERROR(ValueError, "CPU", from_dlpack(&managed));
  CHECK(deletions == 1);
}

TEST_CASE("an assigned number keeps its own dtype where the tensor's cannot hold it") {
  const auto assigned = [](Tensor x, auto number) { return text_of(x = number); };
  CHECK(assigned(ones({2}), 3) == "f32[]: 3");
  CHECK(assigned(zeros({}, u8), 255) == "u8[]: 255");
  CHECK(assigned(zeros({}, u8), 256) == "i32[]: 256");
  CHECK(assigned(1, 0.5) == "f64[]: 0.5");
  CHECK(assigned(1, INT64_MAX) == text_of(INT64_MAX));
  CHECK(assigned(true, 2) == "i32[]: 2");
  CHECK(assigned(Tensor(), 0.5F) == "f32[]: 0.5");
  static_assert(!std::is_assignable_v<Tensor, int> && !std::is_assignable_v<Tensor, Tensor>);
  static_assert(!std::is_convertible_v<double, Axes>);
}

TEST_CASE("sizes may be of any integer type, and a vector needs no shape") {
  const std::vector<float> values = {1, 2};
  CHECK(zeros({values.size(), 3}).shape() == Shape{2, 3});
  CHECK_THROWS_AS(zeros({values.size() - 3}), LimitError);
  CHECK(text_of(tensor(values)) == "f32[2]: 1 2");
  CHECK(text_of(tensor<double>({7})) == "f64[1]: 7");
  CHECK(text_of(tensor({4, 5})) == "i32[2]: 4 5");
}

TEST_CASE("a LocationScope says where ops come from") {
  const Unary pick = [](const Tensor& i) {
    const LocationScope line(std::string("filter") + ".py", 12);
    const Tensor shifted = i + 1;
    const LocationScope node("node 'pick'");
    return ints({1, 2})[shifted];
  };
  check_error_everywhere<IndexError>("(at node 'pick')", pick, Tensor(5));
  check_error_everywhere<DTypeError>("(at filter.py:12)", pick, astype(Tensor(5), f16));
  CHECK_ERROR(IndexError, "tensor_test.cc:", ints({1, 2})[5]);
}
