// The table of operators. Each is a row, and a function that performs one node with Gyre's ops.
#pragma once

#include <gyre/gyre.h>

#include <span>
#include <string>
#include <string_view>

#include "onnx/document.h"
#include "onnx/value.h"

namespace gyre::onnx {

class Evaluator;

// One node, with the values of its inputs.
class Call {
 public:
  Call(const Node& node, Evaluator& evaluator, Values inputs)
      : node(node), evaluator(evaluator), opset(node.opset), inputs(std::move(inputs)) {
    if (has(0)) declared_dtype = (*this)[0].dtype();
  }

  const Node& node;
  Evaluator& evaluator;
  int64_t opset;
  Values inputs;               // with an undefined tensor for each that is left out
  DType declared_dtype = f32;  // of the first input, before it was widened

  size_t size() const { return inputs.size(); }
  bool has(size_t i) const { return i < size() && inputs[i].tensor.is_defined(); }
  const Value& value(size_t i) const;
  const Tensor& operator[](size_t i) const { return value(i).tensor; }
  // Those from `first` up to `last`, none of which may be left out.
  Tensors tensors(size_t first, size_t last) const;
  // An input of one element, without its axes.
  Tensor scalar(size_t i) const;

  // Whether an input's elements are known now. If the cache key could make them so, this throws NeedsValues.
  bool settle(size_t i) const;
  // The elements of an input that must be known now.
  Integers known(size_t i) const;
  int64_t known_number(size_t i) const;
  // The sizes that an input lists. Each may or may not be known.
  Sizes sizes(size_t i) const;
  // A list that was an attribute in older opsets, and is input i in newer ones.
  std::optional<Integers> list(std::string_view attribute, size_t i) const;

  bool has(std::string_view attribute) const { return node.has(attribute); }
  template <class T>
  const T& get(std::string_view attribute) const {
    return node.get<T>(attribute);
  }
  template <class T>
  T get(std::string_view attribute, std::type_identity_t<T> otherwise) const {
    return node.get<T>(attribute, std::move(otherwise));
  }
  std::string_view choice(std::string_view attribute, Node::Choices names) const {
    return node.choice(attribute, names);
  }
  DType dtype(std::string_view attribute, DType otherwise) const;
  bool flag(std::string_view attribute, bool otherwise = false) const {
    return get<int64_t>(attribute, otherwise) != 0;
  }
  // The attribute "axis", counted from the front of `rank` axes.
  int axis(int64_t otherwise, int rank) const;
  const Graph& graph(std::string_view attribute) const { return *get<std::shared_ptr<Graph>>(attribute); }
};

// Counted from the front.
int checked_axis(int64_t axis, int rank);
inline Axes axes_from(int first, int rank) { return counting(first, rank); }
// Those after the batch and the channels. There must be one.
Axes spatial_axes(const Tensor& x);
// One value for each channel, in a shape that broadcasts along axis 1 of `x`.
Tensor per_channel(const Tensor& values, const Tensor& x);
using Widths = std::vector<std::pair<int64_t, int64_t>>;
// Like `pad`, but a negative width removes elements.
Tensor pad_or_crop(const Tensor& x, const Widths& widths, const Operand& fill);
// The largest or the smallest along the axes. Of no elements, that is the opposite end of the node's dtype.
Tensor extreme(const Call& call, bool is_max, const Axes& axes, bool keep_dims);
// An infinity, or the largest or lowest integer, of the node's dtype, widened.
Tensor end_of_range(const Call& call, bool is_upper);
// Bytes as i32, less the zero point two inputs further on. A vector of those has `later_axes` after it.
Tensor less_zero_point(const Call& call, size_t input, int later_axes);
// Division, which for integers rounds towards zero.
Tensor divide(const Tensor& a, const Tensor& b);

void require_one_dtype(const Tensors& tensors);
// A condition on sizes. It raises ShapeError now if it can, and else CheckError when the program runs.
void require(const Tensor& condition, const std::string& problem);

// What an operator gives: most give one tensor.
struct Outputs {
  Outputs(const Tensor& tensor) : values{{tensor, 0}} {}
  Outputs(const Tensors& tensors) : values(values_of(tensors, 0)) {}
  Outputs(Values values) : values(std::move(values)) {}

  Values values;  // the evaluator adds the inputs' sources to theirs
};

enum class Role : uint8_t {
  computes,  // narrow inputs are widened for it, and results narrowed again
  any_type,  // it takes its inputs as they are
  moves,     // likewise, and each element that it gives is one of its data's, so Terms pass through it
  draws,     // likewise, but it gives other values every time
  controls,  // it has subgraphs, which may read any value
};

struct Operator {
  struct Arity {
    int fewest;
    int most = fewest;
  };

  std::string_view name;
  int since;  // the first opset in which it has today's meaning, or one that `run` tells apart
  Arity inputs;
  std::string_view attributes;  // all that `run` reads, with spaces between; any other is refused
  Role role;
  Outputs (*run)(const Call&);
  // What a node needs that Gyre lacks, if anything.
  std::string (*lacks)(const Node&) = nullptr;
  // Work on a node's attributes that is done once, when the model is loaded.
  std::any (*prepare)(const Node&) = nullptr;
};

inline constexpr int any_number = std::numeric_limits<int>::max();

// Null if there is none.
const Operator* find_operator(std::string_view name);

// That of a node that calls one of the model's own functions.
extern const Operator function_call;

// The parts of the table, a file each.
std::span<const Operator> elementwise_operators();
std::span<const Operator> reduction_operators();
std::span<const Operator> shape_operators();
std::span<const Operator> indexing_operators();
std::span<const Operator> layer_operators();
std::span<const Operator> window_operators();
std::span<const Operator> recurrent_operators();
std::span<const Operator> control_operators();
std::span<const Operator> attention_operators();
std::span<const Operator> quantised_operators();
std::span<const Operator> resampling_operators();
std::span<const Operator> selection_operators();
std::span<const Operator> signal_operators();
std::span<const Operator> random_operators();
std::span<const Operator> tree_operators();
Outputs run_pad(const Call& call);
Outputs run_loop(const Call& call);

// Activations that are both operators and options of the recurrent ones.
Tensor leaky_relu(const Tensor& x, const Operand& slope);
Tensor elu(const Tensor& x, float alpha);
Tensor hard_sigmoid(const Tensor& x, float alpha, float beta);
Tensor softplus(const Tensor& x);
Tensor softsign(const Tensor& x);

}  // namespace gyre::onnx
