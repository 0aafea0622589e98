// Tensors from nothing. In a trace these are computed by the compiled code, and are not stored in it.
#pragma once

#include <gyre/export.h>
#include <gyre/tensor.h>

#include <cstdint>
#include <optional>
#include <source_location>

namespace gyre {

/// All zeros.
GYRE_API Tensor zeros(const Shape& shape, DType dtype = f32,
                      std::source_location where = std::source_location::current());
/// All ones.
GYRE_API Tensor ones(const Shape& shape, DType dtype = f32,
                     std::source_location where = std::source_location::current());
/// `value` everywhere, in its own dtype unless one is given.
GYRE_API Tensor full(const Shape& shape, const Operand& value, std::optional<DType> dtype = std::nullopt);

/// Zeros in the shape of `x`, even if that is unknown while tracing, and in its dtype unless one is given.
GYRE_API Tensor zeros_like(const Operand& x, std::optional<DType> dtype = std::nullopt);
/// Ones, likewise.
GYRE_API Tensor ones_like(const Operand& x, std::optional<DType> dtype = std::nullopt);
/// `value`, likewise.
GYRE_API Tensor full_like(const Operand& x, const Operand& value, std::optional<DType> dtype = std::nullopt);

/// 0, 1, ... up to but not including `stop`, which must not be negative.
GYRE_API Tensor arange(const Operand& stop, std::optional<DType> dtype = std::nullopt);
/// `start`, `start + 1`, ... up to but not including `stop`.
GYRE_API Tensor arange(const Operand& start, const Operand& stop, std::optional<DType> dtype = std::nullopt);
/// `start`, `start + step`, ... up to but not including `stop`. The three are numbers or scalars. By default
/// integers give i32, or i64 if they need it and are not traced, and floats give their own dtype.
GYRE_API Tensor arange(const Operand& start, const Operand& stop, const Operand& step,
                       std::optional<DType> dtype = std::nullopt);
/// The positions along an axis of `x`, even if its size is unknown while tracing.
GYRE_API Tensor arange_like(const Operand& x, int axis, DType dtype = i32);

/// `count` evenly spaced values from `start` to `stop`, both included.
GYRE_API Tensor linspace(double start, double stop, int64_t count, DType dtype = f32,
                         std::source_location where = std::source_location::current());

/// The identity matrix.
GYRE_API Tensor eye(int64_t size, DType dtype = f32, std::source_location where = std::source_location::current());
/// For each index, a new last axis of `size` zeros with a one at that position. An index outside [0, size) sets none.
GYRE_API Tensor one_hot(const Operand& indices, int64_t size, DType dtype = f32);

/// Uniform in [0, 1), as f32 or f64. Like the next two it is a pure function of its arguments, and not for secrets.
/// The seed is an integer or an integer scalar tensor, so a compiled loop can draw afresh from its index.
GYRE_API Tensor random_uniform(const Shape& shape, const Operand& seed, DType dtype = f32);
/// Normal with mean 0 and deviation 1, as f32 or f64.
GYRE_API Tensor random_normal(const Shape& shape, const Operand& seed, DType dtype = f32);
/// Uniform integers from `low` up to but not including `high`.
GYRE_API Tensor random_integers(const Shape& shape, const Operand& seed, int64_t low, int64_t high, DType dtype = i32);

}  // namespace gyre
