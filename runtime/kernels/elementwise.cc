// Each op and dtype has one loop, over contiguous operands. Broadcasting is the driver's job: it repeats a stretched
// operand into a small buffer, which keeps the instantiations few and every loop vectorised.
#include <algorithm>
#include <cmath>

#include "runtime/kernels/dispatch.h"
#include "runtime/kernels/elementary.h"
#include "runtime/kernels/kernels.h"
#include "runtime/kernels/scalar.h"
#include "runtime/kernels/strided.h"

namespace gyre::rt {
namespace {

constexpr size_t most_operands = 3;
using Inputs = std::array<const void*, most_operands>;
using RowLoop = void (*)(void* out, const Inputs& in, int64_t count);

template <class Function, class Out, class... In>
void map_elements(Out* __restrict out, int64_t count, const In*... in) {
  for (int64_t i = 0; i < count; ++i) out[i] = static_cast<Out>(Function{}(in[i]...));
}

template <class T, class Function>
void row_loop(void* out, const Inputs& in, int64_t count) {
  const auto *a = static_cast<const T*>(in[0]), *b = static_cast<const T*>(in[1]);
  with_wide_vectors([=] {
    if constexpr (std::is_invocable_v<Function, T>) {
      map_elements<Function>(static_cast<T*>(out), count, a);
    } else {
      using Out = std::conditional_t<std::is_same_v<std::invoke_result_t<Function, T, T>, bool>, uint8_t, T>;
      map_elements<Function>(static_cast<Out*>(out), count, a, b);
    }
  });
}

template <class T, class Function>
void series_loop(void* out, const Inputs& in, int64_t count) {
  with_widest_vectors(
      [=, x = static_cast<const T*>(in[0])] { map_elements<Function>(static_cast<T*>(out), count, x); });
}

template <class Element>
void select_loop(void* out, const Inputs& in, int64_t count) {
  const auto* condition = static_cast<const uint8_t*>(in[0]);
  const auto *a = static_cast<const Element*>(in[1]), *b = static_cast<const Element*>(in[2]);
  with_wide_vectors([=] {
    for (int64_t i = 0; i < count; ++i) {
      const auto if_true = a[i].word, if_false = b[i].word;
      static_cast<Element*>(out)[i].word = condition[i] != 0 ? if_true : if_false;
    }
  });
}

template <bool Cosine>
void f32_sine_loop(void* out, const Inputs& in, int64_t count) {
  const auto* x = static_cast<const float*>(in[0]);
  auto* y = static_cast<float*>(out);
  with_widest_vectors([=] {
    int long_angles = 0;
    for (int64_t i = 0; i < count; ++i) {
      y[i] = elementary::short_sine(x[i], Cosine ? 0.5 : 0);
      long_angles |= static_cast<int>(std::abs(x[i]) > elementary::largest_short_angle);
    }
    for (int64_t i = 0; long_angles != 0 && i < count; ++i) {
      if (std::abs(x[i]) > elementary::largest_short_angle) y[i] = Cosine ? std::cos(x[i]) : std::sin(x[i]);
    }
  });
}

void f32_power_loop(void* out, const Inputs& in, int64_t count) {
  const auto *a = static_cast<const float*>(in[0]), *b = static_cast<const float*>(in[1]);
  auto* y = static_cast<float*>(out);
  const auto is_plain = [=](int64_t i) {
    return static_cast<int>(a[i] > 0) & static_cast<int>(a[i] + std::abs(b[i]) < INFINITY);
  };
  with_widest_vectors([=] {
    int all_plain = 1;
    for (int64_t i = 0; i < count; ++i) {
      y[i] = elementary::plain_power(a[i], b[i]);
      all_plain &= is_plain(i);
    }
    for (int64_t i = 0; all_plain == 0 && i < count; ++i) {
      if (is_plain(i) == 0) y[i] = std::pow(a[i], b[i]);
    }
  });
}

template <class Function>
RowLoop series(DType dtype, Function) {
  return dtype == f32 ? series_loop<float, Function> : series_loop<double, Function>;
}

template <class Function>
RowLoop f64_only(Function) {
  return row_loop<double, Function>;
}

template <class Function>
RowLoop floats(DType dtype, Function) {
  return dtype == f32 ? row_loop<float, Function> : row_loop<double, Function>;
}

template <class Function>
RowLoop integers(DType dtype, Function) {
  return dtype == i32 ? row_loop<int32_t, Function> : row_loop<int64_t, Function>;
}

template <class Function>
RowLoop numbers(DType dtype, Function function) {
  return is_float(dtype) ? floats(dtype, function) : integers(dtype, function);
}

template <class Function>
RowLoop bits(DType dtype, Function function) {
  return dtype == boolean ? row_loop<uint8_t, Function> : integers(dtype, function);
}

template <class Function>
RowLoop arithmetic(DType dtype, Function function) {
  return is_float(dtype) ? floats(dtype, function) : bits(dtype, function);
}

RowLoop loop_for(Op op, DType dtype) {
  // clang-format off
  switch (op) {
    case Op::neg: return numbers(dtype, scalar::neg);
    case Op::abs: return numbers(dtype, scalar::abs);
    case Op::bit_not: return bits(dtype, []<class T>(T x) { return sizeof(T) == 1 ? x ^ 1 : ~x; });
    case Op::floor: return floats(dtype, [](auto x) { return std::floor(x); });
    case Op::ceil: return floats(dtype, [](auto x) { return std::ceil(x); });
    case Op::round: return floats(dtype, [](auto x) { return std::nearbyint(x); });
    case Op::trunc: return floats(dtype, [](auto x) { return std::trunc(x); });
    case Op::sqrt: return floats(dtype, [](auto x) { return std::sqrt(x); });
    case Op::exp: return series(dtype, [](auto x) { return elementary::exp(x); });
    case Op::expm1: return floats(dtype, [](auto x) { return elementary::expm1(x); });
    case Op::log: return series(dtype, [](auto x) { return elementary::log(x); });
    case Op::log1p: return floats(dtype, [](auto x) { return elementary::log1p(x); });
    case Op::sin: return dtype == f32 ? f32_sine_loop<false> : f64_only([](double x) { return std::sin(x); });
    case Op::cos: return dtype == f32 ? f32_sine_loop<true> : f64_only([](double x) { return std::cos(x); });
    case Op::tanh: return series(dtype, [](auto x) { return elementary::tanh(x); });
    case Op::sigmoid: return series(dtype, [](auto x) { return elementary::sigmoid(x); });
    case Op::erf: return floats(dtype, [](auto x) { return std::erf(x); });
    case Op::add: return numbers(dtype, scalar::add);
    case Op::sub: return numbers(dtype, scalar::sub);
    case Op::mul: return numbers(dtype, scalar::mul);
    case Op::div: return floats(dtype, [](auto a, auto b) { return a / b; });
    case Op::floor_div: return numbers(dtype, scalar::floor_div);
    case Op::mod: return numbers(dtype, scalar::mod);
    case Op::pow: return dtype == f32 ? f32_power_loop : numbers(dtype, scalar::pow);
    case Op::atan2: return floats(dtype, [](auto y, auto x) { return std::atan2(y, x); });
    case Op::min: return arithmetic(dtype, scalar::min);
    case Op::max: return arithmetic(dtype, scalar::max);
    case Op::bit_and: return bits(dtype, [](auto a, auto b) { return a & b; });
    case Op::bit_or: return bits(dtype, [](auto a, auto b) { return a | b; });
    case Op::bit_xor: return bits(dtype, [](auto a, auto b) { return a ^ b; });
    case Op::shift_left: return integers(dtype, scalar::shift_left);
    case Op::shift_right: return integers(dtype, scalar::shift_right);
    case Op::equal: return arithmetic(dtype, [](auto a, auto b) { return a == b; });
    case Op::not_equal: return arithmetic(dtype, [](auto a, auto b) { return a != b; });
    case Op::less: return numbers(dtype, [](auto a, auto b) { return a < b; });
    case Op::less_equal: return numbers(dtype, [](auto a, auto b) { return a <= b; });
    case Op::select: return visit_width(dtype, []<class Element>(Element) -> RowLoop { return select_loop<Element>; });
    default: internal_error("not an elementwise op");
  }
  // clang-format on
}

// Copies of one element of an operand that is stretched along the row.
class Repeated {
 public:
  static constexpr int64_t capacity = 512;

  const void* fill(const void* element, DType dtype, int64_t count) {
    if (element == element_) return buffer_.data();
    element_ = element;
    visit_width(dtype, [&]<class Element>(Element) {
      const auto word = static_cast<const Element*>(element)->word;
      auto* copies = reinterpret_cast<Element*>(buffer_.data());
      for (int64_t i = 0; i < count; ++i) copies[i].word = word;
    });
    return buffer_.data();
  }

 private:
  alignas(64) std::array<std::byte, capacity * sizeof(double)> buffer_;
  const void* element_ = nullptr;
};

// The common cases, without the cost of strides: operands of the result's size, and scalars beside short ones.
bool run_as_one_row(RowLoop loop, ArraySpan operands, Array& result) {
  const int64_t count = result.size();
  if (count > Progress::stretch) return false;
  std::array<Repeated, most_operands> repeated;
  Inputs in{};
  for (size_t i = 0; i < operands.size(); ++i) {
    in[i] = operands[i].data();
    if (operands[i].size() == count) continue;
    if (operands[i].size() != 1 || count > Repeated::capacity) return false;
    in[i] = repeated[i].fill(in[i], operands[i].dtype(), count);
  }
  loop(result.mutable_data(), in, count);
  return true;
}

void run_broadcast(RowLoop loop, ArraySpan operands, Array& result) {
  std::array<Strides, most_operands> views{};
  for (size_t i = 0; i < operands.size(); ++i) views[i] = dense_strides(operands[i].shape(), result.shape().rank());
  const Rows<most_operands> rows(result.shape(), views);
  bool repeats = false;
  for (size_t i = 0; i < operands.size(); ++i) repeats |= rows.step(i) == 0;
  const int64_t block = std::min(rows.length(), repeats ? Repeated::capacity : Progress::stretch);
  Progress progress;
  std::array<Repeated, most_operands> repeated;
  auto* out = result.mutable_data<std::byte>();
  rows.for_each([&](const Rows<most_operands>::Offsets& offsets) {
    for (int64_t done = 0; done < rows.length(); done += block) {
      Inputs in{};
      for (size_t i = 0; i < operands.size(); ++i) {
        const DType dtype = operands[i].dtype();
        in[i] = operands[i].data<std::byte>() + (offsets[i] + done * rows.step(i)) * size_of(dtype);
        if (rows.step(i) == 0) in[i] = repeated[i].fill(in[i], dtype, block);
      }
      const int64_t count = std::min(block, rows.length() - done);
      loop(out, in, count);
      out += count * size_of(result.dtype());
      progress.add(count);
    }
  });
}

void require_nonzero(const Site& site, const Array& divisor) {
  const auto has_zero = [&]<class T>(T zero) { return std::ranges::count(divisor.elements<T>(), zero) != 0; };
  if (divisor.dtype() == i32 ? has_zero(int32_t{0}) : has_zero(int64_t{0})) throw_zero_division(site);
}

}  // namespace

Array check_divisor(const Site& site, ArraySpan operands, const Spec& result) {
  Array divisor = operands[0];
  if (operands.size() > 1) {
    divisor = elementwise({Op::select}, {operands[1], divisor, cast(Array::scalar(1), result.dtype)}, result);
  }
  require_nonzero(site, divisor);
  return divisor;
}

Array elementwise(const Site& site, ArraySpan operands, const Spec& result) {
  Array out = Array::allocate(result);
  if (out.size() == 0) return out;
  if ((site.op == Op::floor_div || site.op == Op::mod) && is_integer(result.dtype)) require_nonzero(site, operands[1]);

  const RowLoop loop = loop_for(site.op, operands.back().dtype());
  if (!run_as_one_row(loop, operands, out)) run_broadcast(loop, operands, out);
  return out;
}

}  // namespace gyre::rt
