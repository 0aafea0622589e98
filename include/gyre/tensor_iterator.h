// A loop that is described by its ports, as in OpenVINO.
#pragma once

#include <gyre/export.h>
#include <gyre/tensor.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <source_location>
#include <string>
#include <vector>

namespace gyre {

/// How a port of a TensorIterator walks along an axis. Both ends are inclusive, and negative ones count from the end.
/// There are `(|end - start| + 1 - part_size) / |stride| + 1` windows, rounded down. Window `k` begins at
/// `start + k * stride`, less `part_size - 1` when the stride is negative.
struct Slicing {
  int axis = 0;           ///< The axis, which each window keeps.
  int64_t start = 0;      ///< The first position.
  int64_t end = -1;       ///< The last position that a window may cover.
  int64_t stride = 1;     ///< From one window to the next. Windows may overlap or leave gaps.
  int64_t part_size = 1;  ///< The size of a window.
};

/// Iterates a body over windows of tensors, and gathers its results into tensors. In a trace it is one loop.
class GYRE_API TensorIterator {
 public:
  /// Takes one tensor for each input port, in the order in which they were added, and gives the body's results.
  using Body = std::function<std::vector<Tensor>(const std::vector<Tensor>&)>;

  /// An iterator with no ports. The name is shown in graphs and errors.
  explicit TensorIterator(Body body, std::string name = {},
                          std::source_location where = std::source_location::current());

  /// Adds an input that is the next window of `tensor` on each trip.
  void sliced_input(Tensor tensor, const Slicing& slicing = {});
  /// Adds an input that is `initial` on the first trip, and then the body's result `from_result` of the trip before.
  void merged_input(Tensor initial, int from_result);
  /// Adds an input that is the same on every trip.
  void invariant_input(Tensor tensor);

  /// Adds an output that joins one result of every trip along the axis, last trip first if the stride is negative.
  /// The result's size on that axis must be `part_size`.
  void concatenated_output(int result, const Slicing& slicing = {});
  /// Adds an output that is one result of one trip. Negative counts from the end. With no trips, the last value of a
  /// merged result is its initial one, and any other is an IndexError.
  void iteration_output(int result, int64_t iteration = -1);

  /// Sets the number of trips, with which every port must agree.
  void set_num_iterations(int64_t count);
  /// The number of trips. It is a TraceError if it follows from a size that is not known while tracing.
  int64_t num_iterations() const;

  /// Runs the loop, and gives one tensor for each output port, in the order in which they were added.
  std::vector<Tensor> run() const;

 private:
  class Runner;

  struct Input {
    Tensor tensor;
    std::optional<Slicing> slicing = {};
    std::optional<int> from_result = {};
  };
  struct Output {
    int result;
    std::optional<Slicing> slicing = {};
    int64_t iteration = 0;
  };

  Body body_;
  std::string name_;
  std::source_location where_;
  std::vector<Input> inputs_;
  std::vector<Output> outputs_;
  std::optional<int64_t> count_;
};

}  // namespace gyre
