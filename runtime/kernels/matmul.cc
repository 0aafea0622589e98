// Three ways to add A B to C, by shape: dot products for one column, scaled rows of B for a few rows, and otherwise
// register tiles over a packed block of B. Each halves a long depth, so that a sum's error grows with its logarithm.
#include <algorithm>
#include <cstring>
#include <numeric>
#include <vector>

#include "runtime/kernels/dispatch.h"
#include "runtime/kernels/kernels.h"
#include "runtime/kernels/scalar.h"
#include "runtime/kernels/strided.h"

// Clang flattens one level only, and what it leaves out of line gets no wide vectors.
#define GYRE_INLINE __attribute__((always_inline))

namespace gyre::rt {
namespace {

template <class T>
struct Product {
  static constexpr int64_t tile_rows = 6, block_depth = 256;

  T* c;
  const T* a;
  const T* b;
  int64_t rows, depth, columns;
  Progress* progress;
  Array* block;                // of B, which a batch's products use in turn
  int64_t row_stride = depth;  // of A

  void run() const {
    constexpr int64_t longest_chain = 128;
    const int64_t terms_at_once = columns == 1 ? vector_bytes() / int64_t{sizeof(T)} : rows < 4 ? 4 : block_depth / 4;
    if (std::is_floating_point_v<T> && depth > std::max(longest_chain * terms_at_once, 2 * block_depth))
      return halves();
    if (columns == 1)
      return with_vectors([*this](auto width) GYRE_INLINE { this->template dot_products<width.bytes>(); });
    if (rows < 4) return with_vectors([*this]() GYRE_INLINE { scaled_rows(); });
    with_vectors([*this](auto width) GYRE_INLINE {
      // Wider vectors come with more registers.
      if constexpr (width.bytes == 64 && std::is_floating_point_v<T>) {
        if (columns * sizeof(T) > 2 * 64) return this->template blocks<64, 4>();
        if (columns * sizeof(T) > 64) return this->template blocks<64, 2>();
      }
      this->template blocks<std::min(width.bytes, 32), 2>();
    });
  }

  void halves() const {
    const int64_t half = depth / 2 / block_depth * block_depth;
    std::vector<T> rest(rows * columns);
    Product{c, a, b, rows, half, columns, progress, block, row_stride}.run();
    Product{rest.data(), a + half, b + half * columns, rows, depth - half, columns, progress, block, row_stride}.run();
    for (int64_t i = 0; i < rows * columns; ++i) c[i] += rest[i];
  }

  // Several rows at once keep as many streams from memory going.
  template <int Bytes>
  GYRE_INLINE void dot_products() const {
    constexpr int64_t lanes = Bytes / sizeof(T), together = 4;
    const int64_t body = depth / lanes * lanes;
    for (int64_t first = 0; first < rows; first += together) {
      Vector<T, Bytes> sums[together] = {};
      for (int64_t k = 0; k < body; k += lanes) {
        Vector<T, Bytes> x, y;
        std::memcpy(&y, b + k, sizeof y);
#pragma GCC unroll 4
        for (int64_t i = 0; i < together; ++i) {
          std::memcpy(&x, a + std::min(first + i, rows - 1) * row_stride + k, sizeof x);
          sums[i] += x * y;
        }
      }
      T totals[together][lanes];
#pragma GCC unroll 4
      for (int64_t i = 0; i < together; ++i) {
        const Vector<T, Bytes> sum = sums[i];
        std::memcpy(totals[i], &sum, sizeof sum);
      }
      for (int64_t i = first; i < std::min(first + together, rows); ++i) {
        T total = body == 0 ? 0 : std::accumulate(totals[i - first], totals[i - first] + lanes, T{0});
        for (int64_t k = body; k < depth; ++k) total += a[i * row_stride + k] * b[k];
        c[i] = total;
      }
      progress->add(together * depth);
    }
  }

  GYRE_INLINE void scaled_rows() const {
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

  // A block of B stays in the second-level cache while the rows of A pass it.
  template <int Bytes, int64_t Vectors>
  GYRE_INLINE void blocks() const {
    constexpr int64_t tile_columns = Vectors * Bytes / sizeof(T), block_columns = 32 * Bytes / sizeof(T);
    const int64_t padded = (std::min(columns, block_columns) + tile_columns - 1) / tile_columns * tile_columns;
    const int64_t bytes = padded * std::min(depth, block_depth) * int64_t{sizeof(T)};
    if (!*block || block->size() < bytes) *block = Array::allocate({{bytes}, u8});
    T* packed = block->mutable_data<T>();
    for (int64_t first = 0; first < columns; first += block_columns) {
      const int64_t width = std::min(block_columns, columns - first);
      for (int64_t k = 0; k < depth; k += block_depth) {
        const int64_t steps = std::min(block_depth, depth - k);
        pack<tile_columns>(packed, b + k * columns + first, steps, width);
        for (int64_t i = 0; i < rows; i += tile_rows) {
          for (int64_t j = 0; j < width; j += tile_columns) {
            tile<Bytes, Vectors>(c + i * columns + first + j, a + i * row_stride + k, packed + j * steps, steps,
                                 std::min(tile_rows, rows - i), std::min(tile_columns, width - j));
          }
          progress->add(steps * width);
        }
      }
    }
  }

  template <int64_t TileColumns>
  GYRE_INLINE void pack(T* packed, const T* from, int64_t steps, int64_t width) const {
    const int64_t whole = width / TileColumns * TileColumns;
    if (whole < width) std::memset(packed + whole * steps, 0, steps * TileColumns * sizeof(T));
    for (int64_t k = 0; k < steps; ++k, from += columns, packed += TileColumns) {
      for (int64_t j = 0; j < whole; j += TileColumns)
        std::memcpy(packed + j * steps, from + j, TileColumns * sizeof(T));
      if (whole < width) std::memcpy(packed + whole * steps, from + whole, (width - whole) * sizeof(T));
    }
  }

  // A short tile repeats its last row, and stores only what it should.
  template <int Bytes, int64_t Vectors>
  GYRE_INLINE void tile(T* out, const T* x, const T* panel, int64_t steps, int64_t height, int64_t width) const {
    constexpr int64_t lanes = Bytes / sizeof(T), count = tile_rows * Vectors;
    Vector<T, Bytes> sums[count] = {};
    const T* lines[tile_rows];
#pragma GCC unroll 24
    for (int64_t i = 0; i < count; ++i) {
      lines[i / Vectors] = x + std::min(i / Vectors, height - 1) * row_stride;
      __builtin_prefetch(out + std::min(i / Vectors, height - 1) * columns + std::min(i % Vectors * lanes, width - 1));
    }
    for (int64_t k = 0; k < steps; ++k) {
#pragma GCC unroll 24
      for (int64_t i = 0; i < count; ++i) {
        Vector<T, Bytes> y;
        std::memcpy(&y, panel + (k * Vectors + i % Vectors) * lanes, sizeof y);
        sums[i] += lines[i / Vectors][k] * y;
      }
    }
    if (width == Vectors * lanes) {
#pragma GCC unroll 24
      for (int64_t i = 0; i < count; ++i) {
        if (i / Vectors == height) break;
        T* place = out + i / Vectors * columns + i % Vectors * lanes;
        Vector<T, Bytes> total;
        std::memcpy(&total, place, sizeof total);
        total += sums[i];
        std::memcpy(place, &total, sizeof total);
      }
      return;
    }
    T totals[tile_rows][Vectors * lanes];
#pragma GCC unroll 24
    for (int64_t i = 0; i < count; ++i) {
      const Vector<T, Bytes> sum = sums[i];
      std::memcpy(&totals[i / Vectors][i % Vectors * lanes], &sum, sizeof sum);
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
  Array block;
  visit_number(result.dtype, [&](auto zero) {
    using T = decltype(scalar::wrapping(zero));
    T* c = out.mutable_data<T>();
    batches.for_each([&](const Rows<2>::Offsets& offsets) {
      for (int64_t i = 0; i < batches.length(); ++i, c += rows * columns) {
        const T* left = a.data<T>() + (offsets[0] + i * batches.step(0)) * rows * depth;
        const T* right = b.data<T>() + (offsets[1] + i * batches.step(1)) * depth * columns;
        Product<T>{c, left, right, rows, depth, columns, &progress, &block}.run();
      }
    });
  });
  return out;
}

}  // namespace gyre::rt
