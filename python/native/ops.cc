// The ops, in tables by signature, so that each kind is compiled once.
#include <nanobind/stl/string_view.h>

#include <utility>

#include "python/native/native.h"

namespace gyre::python {
namespace {

using In = const Operand&;
template <class Signature>
using Table = std::initializer_list<std::pair<const char*, Signature*>>;

// A tensor, which Python keeps alive, or a number.
Operand operand(nb::handle value) {
  if (PyBool_Check(value.ptr())) return value.ptr() == Py_True;
  if (PyLong_Check(value.ptr())) return nb::cast<int64_t>(value);
  if (PyFloat_Check(value.ptr())) return nb::cast<double>(value);
  return nb::cast<const Tensor&>(value);
}

IntOrTensor size_from(nb::handle size) {
  if (nb::isinstance<Tensor>(size)) return nb::cast<const Tensor&>(size);
  return nb::cast<int64_t>(size);
}

DynamicShape shape_from(nb::handle sizes) {
  std::vector<IntOrTensor> result;
  for (const nb::handle size : sizes) result.push_back(size_from(size));
  return DynamicShape(std::move(result));
}

Axes axes_from(nb::handle axes) {
  const Shape named = to_shape(axes);
  return std::vector(named.begin(), named.end());
}

std::vector<Index> indices_from(const nb::tuple& key) {
  std::vector<Index> indices;
  for (const nb::handle index : key) {
    if (index.is_none()) {
      indices.emplace_back(new_axis);
    } else if (index.ptr() == Py_Ellipsis) {
      indices.emplace_back(ellipsis);
    } else if (PySlice_Check(index.ptr())) {
      const auto& python = *reinterpret_cast<PySliceObject*>(index.ptr());
      Slice slice;
      if (python.start != Py_None) slice.start = size_from(python.start);
      if (python.stop != Py_None) slice.stop = size_from(python.stop);
      if (python.step != Py_None) slice.step = nb::cast<int64_t>(nb::handle(python.step));
      indices.emplace_back(slice);
    } else if (nb::isinstance<Tensor>(index)) {
      indices.emplace_back(nb::cast<const Tensor&>(index));
    } else {
      indices.emplace_back(nb::cast<int64_t>(index));
    }
  }
  return indices;
}

void bind_elementwise(nb::module_& module, nb::class_<Tensor>& tensor) {
  const auto unary = [](auto* op) { return [op](nb::handle x) { return op(operand(x)); }; };
  const auto binary = [](auto* op, bool swaps) {
    return [op, swaps](nb::handle a, nb::handle b) { return op(operand(swaps ? b : a), operand(swaps ? a : b)); };
  };
  // clang-format off
  for (const auto& [name, op] : Table<Tensor(In)>{
      {"abs", abs}, {"sign", sign}, {"floor", floor}, {"ceil", ceil}, {"round", round}, {"trunc", trunc},
      {"sqrt", sqrt}, {"exp", exp}, {"expm1", expm1}, {"log", log}, {"log1p", log1p}, {"log2", log2}, {"log10", log10},
      {"sin", sin}, {"cos", cos}, {"tan", tan}, {"asin", asin}, {"acos", acos}, {"atan", atan}, {"sinh", sinh},
      {"cosh", cosh}, {"tanh", tanh}, {"asinh", asinh}, {"acosh", acosh}, {"atanh", atanh},
      {"sigmoid", sigmoid}, {"erf", erf}, {"isnan", isnan}, {"isinf", isinf}, {"isfinite", isfinite},
      {"flatnonzero", flatnonzero}, {"inv", linalg::inv}, {"cholesky", linalg::cholesky}, {"det", linalg::det}}) {
    module.def(name, unary(op), Located());
  }
  for (const auto& [name, op] : Table<Tensor(In, In)>{
      {"equal", operator==}, {"not_equal", operator!=}, {"floor_divide", floor_divide}, {"fmod", fmod}, {"pow", pow},
      {"minimum", minimum}, {"maximum", maximum}, {"atan2", atan2}, {"hypot", hypot}, {"logaddexp", logaddexp},
      {"matmul", matmul}, {"solve", linalg::solve}, {"reshape_like", reshape_like},
      {"broadcast_like", broadcast_like}}) {
    module.def(name, binary(op, false), Located());
  }
  for (const auto& [name, op] : Table<Tensor(In, In)>{
      {"add", operator+}, {"sub", operator-}, {"mul", operator*}, {"truediv", operator/}, {"mod", operator%},
      {"and", operator&}, {"or", operator|}, {"xor", operator^}, {"lshift", operator<<}, {"rshift", operator>>}}) {
    tensor.def(("__" + std::string(name) + "__").c_str(), binary(op, false), Located());
    tensor.def(("__r" + std::string(name) + "__").c_str(), binary(op, true), Located());
  }
  // clang-format on
  for (const auto& [name, op] :
       Table<Tensor(In, In)>{{"__lt__", operator<}, {"__le__", operator<=}, {"__gt__", operator>}, {"__ge__", operator>=}}) {
    tensor.def(name, binary(op, false), Located());
  }
  for (const auto& [name, op] : Table<Tensor(In)>{{"__neg__", operator-}, {"__invert__", operator~}}) {
    tensor.def(name, unary(op), Located());
  }
}

void bind_along_axes(nb::module_& module) {
  for (const auto& [name, op] : Table<Tensor(In, const Axes&, bool)>{
           {"sum", sum}, {"prod", prod}, {"min", min}, {"max", max}, {"all", all}, {"any", any}, {"median", median}}) {
    module.def(
        name, [op](const Tensor& x, nb::handle axes, bool keeps) { return op(x, axes_from(axes), keeps); }, Located());
  }
  for (const auto& [name, op] : Table<Tensor(In, int)>{
           {"sort", sort},
           {"argsort", argsort},
           {"dim", dim},
           {"argmin", [](In x, int axis) { return argmin(x, axis); }},
           {"argmax", [](In x, int axis) { return argmax(x, axis); }},
           {"cumsum", [](In x, int axis) { return cumsum(x, axis); }},
       }) {
    module.def(name, [op](const Tensor& x, int axis) { return op(x, axis); }, Located());
  }
}

// Each takes and gives the parts of its numbers.
void bind_complex(nb::module_& module) {
  using Z = const Complex&;
  using X = const Tensor&;
  const auto parts = [](Z z) { return from_tensors({z.real, z.imag}); };
  for (const auto& [name, op] : Table<Complex(Z)>{{"complex_exp", exp}, {"complex_log", log}}) {
    module.def(name, [op, parts](X real, X imag) { return parts(op({real, imag})); }, Located());
  }
  for (const auto& [name, op] : Table<Complex(Z, Z)>{
           {"complex_multiply", operator*}, {"complex_divide", operator/ }, {"complex_solve", linalg::solve}}) {
    module.def(name, [op, parts](X a, X b, X c, X d) { return parts(op({a, b}, {c, d})); }, Located());
  }
}

}  // namespace

void bind_ops(nb::module_& module, nb::class_<Tensor>& tensor) {
  bind_elementwise(module, tensor);
  bind_along_axes(module);
  bind_complex(module);
  using X = const Tensor&;
  using Any = nb::handle;
  const auto def = [&](const char* name, auto op) { module.def(name, +op, Located()); };
  def("where", [](X holds, Any a, Any b) { return where(holds, operand(a), operand(b)); });
  def("astype", [](X x, Any dtype) { return astype(x, to_dtype(dtype)); });
  def("zeros_like", [](X x) { return zeros_like(x); });
  def("arange", [](Any count, Any dtype) { return arange(operand(count), to_dtype(dtype)); });
  def("arange_like", [](X x, int axis, Any dtype) { return arange_like(x, axis, to_dtype(dtype)); });
  def("reshape", [](X x, Any shape) { return reshape(x, shape_from(shape)); });
  def("broadcast_to", [](X x, Any shape) { return broadcast_to(x, shape_from(shape)); });
  def("transpose", [](X x, Any axes) { return transpose(x, axes_from(axes)); });
  def("roll", [](X x, Any shift, int axis) { return roll(x, operand(shift), axis); });
  def("concatenate", [](Any parts, int axis) { return concatenate(to_tensors(parts), axis); });
  def("stack", [](Any parts, int axis) { return stack(to_tensors(parts), axis); });
  def("pad", [](X x, Any widths, X fill) {
    std::vector<std::pair<int64_t, int64_t>> pairs;
    for (const Any width : widths) pairs.emplace_back(nb::cast<int64_t>(width[0]), nb::cast<int64_t>(width[1]));
    return pad(x, pairs, fill);
  });
  def("index", [](X x, const nb::tuple& key) { return x(std::span<const Index>(indices_from(key))); });
  def("update", [](X x, const nb::tuple& key, X value, bool adds) {
    const Selection part = x.at(std::span<const Index>(indices_from(key)));
    return adds ? part.add(value) : part.set(value);
  });
  def("take", [](X x, X indices, int axis) { return take(x, indices, axis); });
  def("partition", [](X x, X k, int axis) { return partition(x, k, axis); });
  def("argpartition", [](X x, X k, int axis) { return argpartition(x, k, axis); });
  def("top_k", [](X x, int64_t k) { return top_k(x, k).indices; });
  def("quantile", [](X x, X q, Any axes, bool keeps) { return quantile(x, q, axes_from(axes), keeps); });
  def("searchsorted", [](X sorted, X values, bool right) { return searchsorted(sorted, values, right); });
  def("correlate", [](X x, X taps) { return conv(x, taps); });
  def("solve_triangular",
      [](X a, X b, bool lower, bool unit) { return linalg::solve_triangular(a, b, {lower, unit}); });
  def("einsum", [](std::string_view equation, Any operands) { return einsum(equation, to_tensors(operands)); });
  def("try_solve", [](X a, X b) {
    const auto [x, is_singular] = linalg::try_solve(a, b);
    return from_tensors({x, is_singular});
  });
  def("fourier", [](std::string_view name, X real, X imag, int axis, int64_t size, int norm) {
    const FftOptions options{axis, size, static_cast<FftNorm>(norm)};
    if (name == "irfft") return from_tensors({irfft({real, imag}, options)});
    const Complex z{real, imag};
    const Complex found = name == "rfft" ? rfft(real, options) : name == "fft" ? fft(z, options) : ifft(z, options);
    return from_tensors({found.real, found.imag});
  });
  def("slogdet", [](X a) {
    const auto [sign, log_abs] = linalg::slogdet(a);
    return from_tensors({sign, log_abs});
  });
  def("lstsq", [](X a, X b, double tolerance) {
    const auto [x, rank] = linalg::lstsq(a, b, tolerance);
    return from_tensors({x, rank});
  });
}

}  // namespace gyre::python
