// Each op and dtype has one loop, over contiguous operands. Broadcasting is the driver's job: it repeats a stretched
// operand into a buffer, which keeps the instantiations few and every loop vectorised.
#include <algorithm>
#include <cmath>
#include <limits>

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

// For a function that vectors cannot do, such as a call to the C library.
template <class Function>
struct Scalar : Function {
  Scalar() = default;
  explicit Scalar(Function) {}
};

// A formula that fills vectors, and gives NaN or the lowest integer where `Exact` must take over.
template <class Quick, class Exact>
struct Patched {
  Patched() = default;
  Patched(Quick, Exact) {}
  Quick quick;
  Exact exact;
};

template <class Function, class Out, class... In>
void apply_to_row(Function function, int64_t count, Out* out, const In*... in) {
  map_elements(function, count, out, in...);
}

template <class Function, class Out, class... In>
void apply_to_row(Scalar<Function> function, int64_t count, Out* out, const In*... in) {
  for (int64_t i = 0; i < count; ++i) out[i] = function(in[i]...);
}

template <class T>
bool is_unfinished(T x) {
  return std::integral<T> ? x == std::numeric_limits<T>::min() : scalar::is_nan(x);
}

template <class Exact, class Out, class... In>
[[gnu::noinline]] void finish(int64_t count, Out* out, const In*... in) {
  for (int64_t i = 0; i < count; ++i) {
    if (is_unfinished(out[i])) out[i] = Exact{}(in[i]...);
  }
}

// With so narrow a flag a block is several vectors, whose long chains of arithmetic overlap.
template <class Quick, class Exact, class Out, class... In>
void apply_to_row(Patched<Quick, Exact>, int64_t count, Out* out, const In*... in) {
  using Flag = uint16_t;
  in_blocks<sizeof(Flag)>(count, [=](auto size, int64_t at) {
    Flag unfinished = 0;
    const auto noting = [&](In... x) {
      const Out y = Quick{}(x...);
      unfinished |= is_unfinished(y) ? 1 : 0;
      return y;
    };
    map_block<size>(noting, out + at, (in + at)...);
    if (unfinished != 0) finish<Exact>(size, out + at, (in + at)...);
  });
}

template <class Function, class... T>
auto result_of(Function function, T... x) -> decltype(function(x...));
template <class Quick, class Exact, class... T>
auto result_of(Patched<Quick, Exact> function, T... x) -> decltype(function.quick(x...));

template <class T, class Function>
void row_loop(void* out, const Inputs& in, int64_t count) {
  const auto *a = static_cast<const T*>(in[0]), *b = static_cast<const T*>(in[1]);
  if constexpr (requires { result_of(Function{}, *a); }) {
    apply_to_row(Function{}, count, static_cast<T*>(out), a);
  } else {
    using Out = std::conditional_t<std::is_same_v<decltype(result_of(Function{}, *a, *b)), bool>, uint8_t, T>;
    apply_to_row(Function{}, count, static_cast<Out*>(out), a, b);
  }
}

template <class Element>
void select_loop(void* out, const Inputs& in, int64_t count) {
  const auto choose = [](uint8_t holds, Element a, Element b) { return Element{holds != 0 ? a.word : b.word}; };
  map_elements(choose, count, static_cast<Element*>(out), static_cast<const uint8_t*>(in[0]),
               static_cast<const Element*>(in[1]), static_cast<const Element*>(in[2]));
}

template <class T, class Function>
RowLoop only(Function) {
  return row_loop<T, Function>;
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

template <bool Cosine>
RowLoop sine(DType dtype) {
  const auto exact = [](auto x) { return Cosine ? std::cos(x) : std::sin(x); };
  const auto quick = [](float x) { return elementary::short_sine(x, Cosine ? 0.5 : 0); };
  return dtype == f32 ? only<float>(Patched{quick, exact}) : only<double>(Scalar{exact});
}

// If what the rounded quotient leaves is in the range of a remainder, then it is the remainder.
template <class T>
T quick_fmod(T a, T b) {
  const T rest = std::fma(-std::trunc(std::abs(a / b)), std::abs(b), std::abs(a));
  return elementary::if_plain(rest >= 0, elementary::if_plain(rest < std::abs(b), std::copysign(rest, a)));
}

constexpr auto quick_floor_div = []<class T>(T a, T b) {
  if constexpr (std::integral<T>) {
    // Rounding cannot take a quotient of integers below 2^53 across a whole number.
    constexpr double lowest = std::numeric_limits<T>::min(), limit = std::min(0x1p53, -lowest);
    const auto dividend = static_cast<double>(a);
    const double quotient = std::floor(dividend / static_cast<double>(b));
    return static_cast<T>(std::abs(dividend) < limit ? quotient : lowest);
  } else {
    return scalar::floor_div_from(quick_fmod(a, b), a, b);
  }
};

constexpr auto quick_mod = []<class T>(T a, T b) {
  if constexpr (std::integral<T>) {
    const T quotient = quick_floor_div(a, b), rest = scalar::sub(a, scalar::mul(quotient, b));
    return is_unfinished(quotient) ? quotient : rest;
  } else {
    return scalar::mod_from(quick_fmod(a, b), b);
  }
};

RowLoop logarithm(DType dtype) {
  return floats(dtype, Patched{[](auto x) { return elementary::plain_log(x); }, [](auto x) { return std::log(x); }});
}

RowLoop logarithm_of_sum(DType dtype) {
  return floats(dtype,
                Patched{[](auto x) { return elementary::plain_log1p(x); }, [](auto x) { return std::log1p(x); }});
}

RowLoop power(DType dtype) {
  const auto quick = [](auto base, auto exponent) { return elementary::plain_power(base, exponent); };
  return is_float(dtype) ? floats(dtype, Patched{quick, scalar::pow}) : integers(dtype, Scalar{scalar::pow});
}

RowLoop angle(DType dtype) {
  return floats(dtype, Patched{[](auto y, auto x) { return elementary::plain_angle(y, x); },
                               [](auto y, auto x) { return std::atan2(y, x); }});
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
    case Op::exp: return floats(dtype, [](auto x) { return elementary::exp(x); });
    case Op::expm1: return floats(dtype, [](auto x) { return elementary::expm1(x); });
    case Op::log: return logarithm(dtype);
    case Op::log1p: return logarithm_of_sum(dtype);
    case Op::sin: return sine<false>(dtype);
    case Op::cos: return sine<true>(dtype);
    case Op::tanh: return floats(dtype, [](auto x) { return elementary::tanh(x); });
    case Op::sigmoid: return floats(dtype, [](auto x) { return elementary::sigmoid(x); });
    case Op::erf: return floats(dtype, Scalar{[](auto x) { return std::erf(x); }});
    case Op::add: return numbers(dtype, scalar::add);
    case Op::sub: return numbers(dtype, scalar::sub);
    case Op::mul: return numbers(dtype, scalar::mul);
    case Op::div: return floats(dtype, [](auto a, auto b) { return a / b; });
    case Op::floor_div: return numbers(dtype, Patched{quick_floor_div, scalar::floor_div});
    case Op::mod: return numbers(dtype, Patched{quick_mod, scalar::mod});
    case Op::pow: return power(dtype);
    case Op::atan2: return angle(dtype);
    case Op::min: return arithmetic(dtype, scalar::min);
    case Op::max: return arithmetic(dtype, scalar::max);
    case Op::bit_and: return bits(dtype, [](auto a, auto b) { return a & b; });
    case Op::bit_or: return bits(dtype, [](auto a, auto b) { return a | b; });
    case Op::bit_xor: return bits(dtype, [](auto a, auto b) { return a ^ b; });
    case Op::shift_left: return integers(dtype, scalar::shift_left);
    case Op::shift_right: return integers(dtype, scalar::shift_right);
    case Op::shift_right_unsigned: return integers(dtype, scalar::shift_right_unsigned);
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
  static int64_t capacity(DType dtype) { return static_cast<int64_t>(bytes / size_of(dtype)); }

  const void* fill(const void* element, DType dtype, int64_t count) {
    if (element == element_) return buffer_.data();
    element_ = element;
    visit_width(dtype, [&]<class Element>(Element) {
      fill_elements(reinterpret_cast<Element*>(buffer_.data()), count, *static_cast<const Element*>(element));
    });
    return buffer_.data();
  }

 private:
  static constexpr size_t bytes = 4096;
  alignas(64) std::array<std::byte, bytes> buffer_;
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
    if (operands[i].size() != 1 || count > Repeated::capacity(operands[i].dtype())) return false;
    in[i] = repeated[i].fill(in[i], operands[i].dtype(), count);
  }
  loop(result.mutable_data(), in, count);
  return true;
}

void run_broadcast(RowLoop loop, ArraySpan operands, Array& result) {
  constexpr int64_t short_row = 64;  // which would not fill its vectors, so that it pays to broadcast in memory first
  std::array<Strides, most_operands> views{};
  for (size_t i = 0; i < operands.size(); ++i) views[i] = dense_strides(operands[i].shape(), result.shape().rank());
  const Rows<most_operands> rows(result.shape(), views);
  if (rows.length() < short_row && rows.height() > 1) {
    Arrays spread;
    for (const Array& x : operands) spread.push_back(x.size() == 1 ? x : broadcast(x, result.shape()));
    return run_broadcast(loop, spread, result);
  }
  bool repeats = false;
  for (size_t i = 0; i < operands.size(); ++i) repeats |= rows.step(i) == 0;
  const int64_t block =
      std::min(rows.length(), repeats ? Repeated::capacity(operands.back().dtype()) : Progress::stretch);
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
  const auto has_zero = [&]<class T>(T zero) {
    return with_vectors([&] { return std::ranges::count(divisor.elements<T>(), zero) != 0; });
  };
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
