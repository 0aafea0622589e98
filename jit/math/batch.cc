#include "jit/math/batch.h"

#include <bit>
#include <cmath>

namespace gyre::compiler::math {
namespace {

const Batch& model_of(Term a, Term b) { return a.batch() ? *a.batch() : *b.batch(); }

Batch bitcast(const Batch& a, kir::Elem to) {
  return a.each([&](size_t i) { return a.builder().bitcast(a[i], to); });
}

}  // namespace

std::optional<int64_t> Batch::known_integer() const {
  const std::optional<int64_t> first = builder_->integer_of(values_[0]);
  for (const kir::Value value : values_) {
    if (builder_->integer_of(value) != first) return std::nullopt;
  }
  return first;
}

std::optional<double> Batch::known_real() const {
  std::optional<double> first;
  for (const kir::Value value : values_) {
    const std::optional<double> real = builder_->real_of(value);
    if (!first) first = real;
    if (!real || std::bit_cast<uint64_t>(*real) != std::bit_cast<uint64_t>(*first)) return std::nullopt;
  }
  return first;
}

Batch Batch::each(absl::FunctionRef<kir::Value(size_t)> make) const {
  kir::Values values(size());
  for (size_t i = 0; i < size(); ++i) values[i] = make(i);
  return {*builder_, std::move(values)};
}

kir::Value Term::at(const Batch& model, size_t i) const {
  if (batch_) return (*batch_)[i];
  const kir::Type type = model.type(i);
  return kir::is_float(type.elem) ? model.builder().real(type, real_) : model.builder().integer(type, integer_);
}

Batch constant(const Batch& model, Term number) {
  return model.each([&](size_t i) { return number.at(model, i); });
}

Batch widen(const Batch& a, const Batch& model) {
  return a.each([&](size_t i) {
    const int lanes = model.type(i).lanes;
    return a.type(i).lanes < lanes ? a.builder().splat(a[i], lanes) : a[i];
  });
}

Batch unary(kir::Unary op, const Batch& a) {
  return a.each([&](size_t i) { return a.builder().unary(op, a[i]); });
}

Batch binary(kir::Binary op, Term a, Term b) {
  const Batch& model = model_of(a, b);
  return model.each([&](size_t i) { return model.builder().binary(op, a.at(model, i), b.at(model, i)); });
}

Batch compare(kir::Compare op, Term a, Term b) {
  const Batch& model = model_of(a, b);
  return model.each([&](size_t i) { return model.builder().compare(op, a.at(model, i), b.at(model, i)); });
}

Batch fma(Term a, Term b, Term c) {
  const Batch& model = model_of(a, b);
  return model.each([&](size_t i) { return model.builder().fma(a.at(model, i), b.at(model, i), c.at(model, i)); });
}

Batch select(const Batch& mask, Term if_true, Term if_false) {
  const Batch& model = model_of(if_true, if_false);
  return model.each(
      [&](size_t i) { return model.builder().select(mask[i], if_true.at(model, i), if_false.at(model, i)); });
}

Batch convert(const Batch& a, kir::Elem to) {
  return a.elem() == to ? a : a.each([&](size_t i) { return a.builder().convert(a[i], to); });
}

Batch as_integer(const Batch& a) { return bitcast(a, by_width(a, kir::Elem::i32, kir::Elem::i64)); }

Batch as_float(const Batch& a) { return bitcast(a, by_width(a, kir::Elem::f32, kir::Elem::f64)); }

kir::Value any(const Batch& mask) {
  kir::Builder& builder = mask.builder();
  kir::Value all = mask[0];
  for (size_t i = 1; i < mask.size(); ++i) all = builder.binary(kir::Binary::bit_or, all, mask[i]);
  return builder.type(all).lanes == 1 ? all : builder.any(all);
}

Coefficients coefficients(const Polynomial& polynomial, const Batch& x, double scale) {
  Coefficients scaled;
  for (const double c : by_width(x, polynomial.f32, polynomial.f64)) scaled.push_back(c * scale);
  return scaled;
}

Batch evaluate(absl::Span<const double> coefficients, const Batch& x) {
  const auto pair = [&](size_t k) {
    return k + 1 < coefficients.size() ? fma(x, coefficients[k + 1], coefficients[k]) : constant(x, coefficients[k]);
  };
  if (coefficients.size() <= 2) return pair(0);
  if (coefficients.size() == 3) return fma(pair(1), x, coefficients[0]);
  const Batch square = normal_square(x);
  size_t k = (coefficients.size() - 1) / 2 * 2;
  Batch sum = pair(k);
  while (k > 0) sum = fma(sum, square, pair(k -= 2));
  return sum;
}

Batch repair_on_host(const Batch& rare, const Batch& fast, const Batch& a, const Batch& b, kir::HostFunction repair) {
  kir::Builder& builder = fast.builder();
  const kir::Value needed = any(rare);
  if (builder.integer_of(needed) == 0) return fast;

  const int bytes = fast.bits() / 8;
  absl::InlinedVector<int, 9> starts = {0};
  for (size_t i = 0; i < fast.size(); ++i) starts.push_back(starts.back() + fast.type(i).lanes);
  const int count = starts.back();
  const kir::Address slot = builder.stack_slot(3 * count * bytes);
  const auto place = [&](int row, size_t i) {
    return kir::Address{slot.base, slot.offset + (row * count + starts[i]) * bytes};
  };

  builder.begin_if(needed, /*rare=*/true);
  const Batch marked = select(rare, double{NAN}, fast);
  for (size_t i = 0; i < fast.size(); ++i) {
    builder.store(place(0, i), marked[i]);
    builder.store(place(1, i), a[i]);
    builder.store(place(2, i), b[i]);
  }
  builder.call(repair, {builder.pointer(slot), builder.integer({kir::Elem::i64}, count)});
  builder.begin_else(fast.each([&](size_t i) { return builder.load(fast.type(i), place(0, i)); }).values());
  return {builder, builder.end_if(fast.values())};
}

}  // namespace gyre::compiler::math
