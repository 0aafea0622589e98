// Walking several strided views of one shape together.
#pragma once

#include <gyre/shape.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "runtime/threads/stop.h"

namespace gyre::rt {

// Polls for a stop about once a millisecond, and so never in a short kernel.
class Progress {
 public:
  static constexpr int64_t stretch = 1 << 18;  // elements

  void add(int64_t elements) {
    done_ += elements;
    if (done_ < stretch) return;
    done_ = 0;
    poll_stop();
  }

  // Calls work(first, count) on runs that cover [0, size).
  template <class Work>
  void in_stretches(int64_t size, Work work) {
    for (int64_t first = 0; first < size; first += stretch) {
      work(first, std::min(stretch, size - first));
      add(std::min(stretch, size - first));
    }
  }

 private:
  int64_t done_ = 0;
};

// In elements, by axis.
using Strides = std::array<int64_t, max_rank>;

// The strides that read a dense array of shape `from` as if it were broadcast to `rank` axes.
inline Strides dense_strides(const Shape& from, int rank) {
  Strides strides{};
  int64_t stride = 1;
  for (int back = 1; back <= from.rank(); ++back) {
    strides[rank - back] = from[-back] == 1 ? 0 : stride;
    stride *= from[-back];
  }
  return strides;
}

inline Strides dense_strides(const Shape& shape) { return dense_strides(shape, shape.rank()); }

// The rows of N views, in row-major order. Axes merge wherever every view allows it, so that rows are long.
template <size_t N>
class Rows {
 public:
  using Offsets = std::array<int64_t, N>;

  Rows(const Shape& shape, const std::array<Strides, N>& views) {
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      const int64_t size = shape[axis];
      empty_ |= size == 0;
      if (size == 1) continue;
      bool merges = rank_ > 0;
      for (size_t i = 0; merges && i < N; ++i) merges = views[i][axis] == steps_[rank_ - 1][i] * sizes_[rank_ - 1];
      if (merges) {
        sizes_[rank_ - 1] *= size;
        continue;
      }
      for (size_t i = 0; i < N; ++i) steps_[rank_][i] = views[i][axis];
      sizes_[rank_++] = size;
    }
  }

  int64_t length() const { return sizes_[0]; }
  // From one element of a row to the next.
  int64_t step(size_t view) const { return steps_[0][view]; }
  // The rows along the next axis make a plane.
  int64_t height() const { return sizes_[1]; }
  int64_t row_step(size_t view) const { return steps_[1][view]; }

  // Each calls visit(offsets) at the start of every one.
  template <class Visit>
  void for_each(Visit visit) const {
    walk_from(1, visit);
  }
  template <class Visit>
  void for_each_plane(Visit visit) const {
    walk_from(2, visit);
  }

 private:
  template <class Visit>
  void walk_from(int innermost, Visit& visit) const {
    if (empty_) return;
    Offsets offsets{};
    std::array<int64_t, max_rank> position{};
    while (true) {
      visit(offsets);
      int axis = innermost;
      for (; axis < rank_ && ++position[axis] == sizes_[axis]; ++axis) {
        position[axis] = 0;
        for (size_t i = 0; i < N; ++i) offsets[i] -= steps_[axis][i] * (sizes_[axis] - 1);
      }
      if (axis >= rank_) return;
      for (size_t i = 0; i < N; ++i) offsets[i] += steps_[axis][i];
    }
  }

  // Innermost first.
  std::array<int64_t, max_rank> sizes_{1, 1};
  std::array<Offsets, max_rank> steps_{};
  int rank_ = 0;
  bool empty_ = false;
};

// A shape seen as [outer, length, inner] around the axes [first, last).
struct AroundAxes {
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;

  AroundAxes(const Shape& shape, int first, int last) {
    for (int axis = 0; axis < shape.rank(); ++axis)
      (axis < first ? outer : axis < last ? length : inner) *= shape[axis];
  }
};

}  // namespace gyre::rt
