// Three ways to add A B to C, by shape: dot products for one column, scaled rows of B for a few rows, and otherwise
// register tiles over a packed panel of B. Each halves a long depth, so that a sum's error grows with its logarithm.
#include <algorithm>
#include <cstring>
#include <vector>

#include "runtime/kernels/dispatch.h"
#include "runtime/kernels/kernels.h"
#include "runtime/kernels/scalar.h"
#include "runtime/kernels/strided.h"

namespace gyre::rt {
namespace {

template <class T, size_t VectorBytes = 32>
struct Product {
  static constexpr int64_t lanes = VectorBytes / sizeof(T);
  static constexpr int64_t tile_rows = 6, tile_columns = 2 * lanes;  // twelve accumulators
  static constexpr int64_t panel_depth = 8192 / VectorBytes;         // a panel fills half of a small L1 cache
  static constexpr int64_t block_rows = 40 * tile_rows;              // and a block of A half of a small L2
  using Vector [[gnu::vector_size(VectorBytes)]] = T;

  T* c;
  const T* a;
  const T* b;
  int64_t rows, depth, columns;
  Progress* progress;
  int64_t row_stride = depth;  // of A

  void run() const {
    constexpr int64_t longest_chain = 128;
    const int64_t terms_at_once = columns == 1 ? tile_columns : rows < 4 ? 4 : panel_depth / 4;
    if (std::is_floating_point_v<T> && depth > longest_chain * terms_at_once) return halves();
    if (columns == 1) return with_wide_vectors([*this] { dot_products(); });
    if (rows < 4) return with_wide_vectors([*this] { scaled_rows(); });
    if constexpr (std::is_floating_point_v<T>) {
      if (has_512_bit_vectors() && columns > tile_columns) {
        return with_avx512(
            [wide = Product<T, 64>{c, a, b, rows, depth, columns, progress, row_stride}] { wide.tiles(); });
      }
    }
    with_wide_vectors([*this] { tiles(); });
  }

  void halves() const {
    const int64_t half = depth / 2 / panel_depth * panel_depth;
    std::vector<T> rest(rows * columns);
    Product{c, a, b, rows, half, columns, progress, row_stride}.run();
    Product{rest.data(), a + half, b + half * columns, rows, depth - half, columns, progress, row_stride}.run();
    for (int64_t i = 0; i < rows * columns; ++i) c[i] += rest[i];
  }

  void dot_products() const {
    const int64_t body = depth / tile_columns * tile_columns;
    for (int64_t i = 0; i < rows; ++i) {
      const T* row = a + i * row_stride;
      Vector sums[2] = {};
      for (int64_t k = 0; k < body; k += tile_columns) {
        for (int half = 0; half < 2; ++half) {
          Vector x, y;
          std::memcpy(&x, row + k + half * lanes, sizeof x);
          std::memcpy(&y, b + k + half * lanes, sizeof y);
          sums[half] += x * y;
        }
      }
      sums[0] += sums[1];
      T total = 0;
      for (int64_t lane = 0; lane < lanes; ++lane) total += sums[0][lane];
      for (int64_t k = body; k < depth; ++k) total += row[k] * b[k];
      c[i] = total;
      progress->add(depth);
    }
  }

  void scaled_rows() const {
    for (int64_t i = 0; i < rows; ++i) {
      T* __restrict out = c + i * columns;
      const T* x = a + i * row_stride;
      int64_t k = 0;
      for (; k + 4 <= depth; k += 4) {
        const T *p = b + k * columns, *q = p + columns, *r = q + columns, *s = r + columns;
        const T xp = x[k], xq = x[k + 1], xr = x[k + 2], xs = x[k + 3];
        for (int64_t j = 0; j < columns; ++j) out[j] += (xp * p[j] + xq * q[j]) + (xr * r[j] + xs * s[j]);
        progress->add(columns);
      }
      for (; k < depth; ++k) {
        for (int64_t j = 0; j < columns; ++j) out[j] += x[k] * b[k * columns + j];
      }
    }
  }

  void tiles() const {
    Vector panel[2 * panel_depth];
    for (int64_t k = 0; k < depth; k += panel_depth) {
      const int64_t steps = std::min(panel_depth, depth - k);
      for (int64_t block = 0; block < rows; block += block_rows) {
        for (int64_t j = 0; j < columns; j += tile_columns) {
          const int64_t width = std::min(tile_columns, columns - j);
          progress->add(steps * std::min(block_rows, rows));
          pack(panel, b + k * columns + j, steps, width);
          for (int64_t i = block; i < std::min(rows, block + block_rows); i += tile_rows) {
            tile(c + i * columns + j, a + i * row_stride + k, panel, steps, std::min(tile_rows, rows - i), width);
          }
        }
      }
    }
  }

  void pack(Vector* panel, const T* from, int64_t steps, int64_t width) const {
    if (width < tile_columns) std::memset(panel, 0, 2 * steps * sizeof(Vector));
    for (int64_t k = 0; k < steps; ++k) {
      if (width == tile_columns) {
        std::memcpy(panel + 2 * k, from + k * columns, 2 * sizeof(Vector));
      } else {
        std::memcpy(panel + 2 * k, from + k * columns, width * sizeof(T));
      }
    }
  }

  // A short tile repeats its last row, and stores only what it should.
  void tile(T* out, const T* x, const Vector* panel, int64_t steps, int64_t height, int64_t width) const {
    Vector sums[tile_rows][2] = {};
    for (int64_t k = 0; k < steps; ++k) {
#pragma GCC unroll 6
      for (int64_t i = 0; i < tile_rows; ++i) {
        const T factor = x[std::min(i, height - 1) * row_stride + k];
        sums[i][0] += factor * panel[2 * k];
        sums[i][1] += factor * panel[2 * k + 1];
      }
    }
    if (height == tile_rows && width == tile_columns) {
#pragma GCC unroll 12
      for (int64_t i = 0; i < 2 * tile_rows; ++i) {
        T* place = out + i / 2 * columns + i % 2 * lanes;
        Vector total;
        std::memcpy(&total, place, sizeof total);
        total += sums[i / 2][i % 2];
        std::memcpy(place, &total, sizeof total);
      }
      return;
    }
    T totals[tile_rows][tile_columns];
#pragma GCC unroll 12
    for (int64_t i = 0; i < 2 * tile_rows; ++i) {
      const Vector sum = sums[i / 2][i % 2];
      std::memcpy(&totals[i / 2][i % 2 * lanes], &sum, sizeof sum);
    }
    for (int64_t i = 0; i < height; ++i) {
      for (int64_t j = 0; j < width; ++j) out[i * columns + j] += totals[i][j];
    }
  }
};

}  // namespace

Array matmul(const Array& a, const Array& b, const Spec& result) {
  Array out = Array::zeros(result);
  if (out.size() == 0) return out;
  const auto batch_of = [](const Shape& shape) { return shape.slice(0, shape.rank() - 2); };
  Shape batch = batch_of(result.shape);
  int64_t rows = result.shape[-2];
  const int64_t depth = a.shape()[-1], columns = result.shape[-1];
  std::array<Strides, 2> views{};
  if (b.size() == depth * columns) {
    // One B serves the whole batch, which is then just more rows of A.
    rows = out.size() / columns;
    batch = {};
  } else {
    views = {dense_strides(batch_of(a.shape()), batch.rank()), dense_strides(batch_of(b.shape()), batch.rank())};
  }
  const Rows<2> batches(batch, views);
  Progress progress;
  visit_number(result.dtype, [&](auto zero) {
    using T = decltype(scalar::wrapping(zero));
    T* c = out.mutable_data<T>();
    batches.for_each([&](const Rows<2>::Offsets& offsets) {
      for (int64_t i = 0; i < batches.length(); ++i, c += rows * columns) {
        const T* left = a.data<T>() + (offsets[0] + i * batches.step(0)) * rows * depth;
        const T* right = b.data<T>() + (offsets[1] + i * batches.step(1)) * depth * columns;
        Product<T>{c, left, right, rows, depth, columns, &progress}.run();
      }
    });
  });
  return out;
}

}  // namespace gyre::rt
