// RNN, GRU and LSTM. Each direction is one matrix product for the inputs of all steps, and then a scan.
#include <absl/strings/ascii.h>

#include <functional>

#include "onnx/operators.h"

namespace gyre::onnx {
namespace {

using Activation = std::function<Tensor(const Tensor&)>;

enum RecurrentInput : uint8_t { sequence, input_weights, state_weights, biases, lengths, first_state, peepholes = 7 };

// Those that have an alpha or a beta take the next one from the node's lists.
std::vector<Activation> parse_activations(const Call& call, const std::vector<std::string>& names) {
  const auto dispenser = [&](std::string_view attribute) {
    return [list = call.get<std::vector<float>>(attribute, {}), next = size_t{0}](float otherwise) mutable {
      return next < list.size() ? list[next++] : otherwise;
    };
  };
  auto alpha = dispenser("activation_alpha"), beta = dispenser("activation_beta");
  const auto parse = [&](const std::string& spelling) -> Activation {
    using T = const Tensor&;
    const std::string name = absl::AsciiStrToLower(spelling);
    if (name == "relu") return [](T x) { return maximum(x, 0); };
    if (name == "tanh") return [](T x) { return tanh(x); };
    if (name == "sigmoid") return [](T x) { return sigmoid(x); };
    if (name == "softsign") return softsign;
    if (name == "softplus") return softplus;
    if (name == "affine") return [a = alpha(1), b = beta(0)](T x) { return a * x + b; };
    if (name == "leakyrelu") return [a = alpha(0.01F)](T x) { return leaky_relu(x, a); };
    if (name == "thresholdedrelu") return [a = alpha(1)](T x) { return where(x > a, x, 0); };
    if (name == "scaledtanh") return [a = alpha(1), b = beta(1)](T x) { return a * tanh(b * x); };
    if (name == "hardsigmoid") return [a = alpha(0.2F), b = beta(0.5F)](T x) { return hard_sigmoid(x, a, b); };
    if (name == "elu") return [a = alpha(1)](T x) { return elu(x, a); };
    refuse("it has the unknown activation {}", quoted_text(spelling));
  };
  std::vector<Activation> activations;
  for (const std::string& name : names) activations.push_back(parse(name));
  return activations;
}

// One direction of a node.
struct Direction {
  const Call& call;
  int index;
  int64_t hidden;
  std::span<const Activation> activations;

  Tensor activate(size_t which, const Tensor& x) const {
    if (!call.has("clip")) return activations[which](x);
    return activations[which](clip(x, -call.get<float>("clip"), call.get<float>("clip")));
  }

  // The part of a parameter that belongs to `count` gates from `first` on. Matrices come out as [inputs, gates].
  Tensor part(RecurrentInput input, int64_t first, int64_t count) const {
    if (!call.has(input)) return astype(0, call[sequence].dtype());
    return transpose(call[input](index, Slice{first * hidden, (first + count) * hidden}));
  }
};

// From the states (h first), and one step's product with the input weights, to the next states.
using Transition = std::function<Tensors(const Tensors& states, const Tensor& projected)>;

Transition simple_cell(const Direction& d) {
  return
      [d, weights = d.part(state_weights, 0, 1), bias = d.part(biases, 1, 1)](const Tensors& states, const Tensor& x) {
        return Tensors{d.activate(0, x + matmul(states[0], weights) + bias)};
      };
}

Transition gru_cell(const Direction& d) {
  const bool resets_last = d.call.flag("linear_before_reset");
  const Tensor gate_weights = d.part(state_weights, 0, 2), gate_bias = d.part(biases, 3, 2);
  const Tensor weights = d.part(state_weights, 2, 1), bias = d.part(biases, 5, 1);
  return [=](const Tensors& states, const Tensor& projected) {
    const Tensor& h = states[0];
    const Tensors x = split_at(projected, {2 * d.hidden}, 1);
    const Tensors gates = split(d.activate(0, x[0] + matmul(h, gate_weights) + gate_bias), 2, 1);
    const Tensor &update = gates[0], &reset = gates[1];
    const Tensor recalled = resets_last ? reset * (matmul(h, weights) + bias) : matmul(reset * h, weights) + bias;
    return Tensors{(1 - update) * d.activate(1, x[1] + recalled) + update * h};
  };
}

Transition lstm_cell(const Direction& d) {
  const Tensor weights = d.part(state_weights, 0, 4), bias = d.part(biases, 4, 4);
  const Tensors peeps = {d.part(peepholes, 0, 1), d.part(peepholes, 1, 1), d.part(peepholes, 2, 1)};
  return [=](const Tensors& states, const Tensor& x) {
    enum Gate : uint8_t { input, output, forget, candidate };
    const Tensors sums = split(x + matmul(states[0], weights) + bias, 4, 1);
    const auto gate = [&](Gate which, const Tensor& c) {
      return d.activate(0, d.call.has(peepholes) ? sums[which] + peeps[which] * c : sums[which]);
    };
    const Tensor admitted = gate(input, states[1]);
    const Tensor kept = d.call.flag("input_forget") ? 1 - admitted : gate(forget, states[1]);
    const Tensor c = kept * states[1] + admitted * d.activate(1, sums[candidate]);
    return Tensors{gate(output, c) * d.activations[2](c), c};
  };
}

struct CellKind {
  int64_t gates;
  size_t states;
  std::vector<std::string> activations;
  Transition (*make)(const Direction&);
};

class Recurrence {
 public:
  Recurrence(const Call& call, CellKind kind)
      : call_(call),
        kind_(std::move(kind)),
        direction_(call.get<std::string>("direction", "forward")),
        directions_(direction_ == "bidirectional" ? 2 : 1),
        hidden_(call.get<int64_t>("hidden_size", call[state_weights].partial_shape()[-1])),
        is_batch_first_(call.flag("layout")),
        x_(is_batch_first_ ? swapaxes(call[sequence], 0, 1) : call[sequence]) {
    if (directions_ == 1 && direction_ != "forward" && direction_ != "reverse")
      refuse("it has the unknown direction {}", quoted_text(direction_));
    check_shapes();
  }

  Tensors run() const {
    const std::vector<Activation> all = activations();
    const size_t each = kind_.activations.size();
    std::vector<Tensors> parts(1 + kind_.states);
    for (int index = 0; index < directions_; ++index) {
      const Tensors outputs = run({call_, index, hidden_, std::span(all).subspan(index * each, each)});
      for (size_t i = 0; i < parts.size(); ++i) parts[i].push_back(outputs[i]);
    }
    const Tensor y = stack(parts[0], 1);
    Tensors outputs = {is_batch_first_ ? moveaxis(y, 2, 0) : y};
    for (size_t i = 1; i < parts.size(); ++i) outputs.push_back(stack(parts[i], is_batch_first_ ? 1 : 0));
    return outputs;
  }

 private:
  void check_shapes() const {
    if (x_.rank() != 3) refuse<ShapeError>("its input is {}, and must have three axes", call_[sequence].spec());
    if (hidden_ < 1 || hidden_ > INT32_MAX) refuse("its hidden size is {}", hidden_);
    const auto expect = [&](size_t input, const Shape& shape) {
      const Spec wanted{shape, input == lengths ? i32 : x_.dtype()};
      if (!call_.has(input) || (call_[input].dtype() == wanted.dtype && (shape.accepts(call_[input].partial_shape()) ||
                                                                         call_[input].partial_shape().accepts(shape))))
        return;
      refuse<ShapeError>("input {} is {}, and must be {}", input, call_[input].spec(), wanted);
    };
    const int64_t batch = x_.partial_shape()[1], width = kind_.gates * hidden_;
    expect(input_weights, {directions_, width, x_.partial_shape()[2]});
    expect(state_weights, {directions_, width, hidden_});
    expect(biases, {directions_, 2 * width});
    expect(lengths, {batch});
    for (size_t i = 0; i < kind_.states; ++i) {
      expect(first_state + i,
             is_batch_first_ ? Shape{batch, directions_, hidden_} : Shape{directions_, batch, hidden_});
    }
    expect(peepholes, {directions_, 3 * hidden_});
    if (!call_.has(input_weights)) refuse("it lacks its input weights");
  }

  std::vector<Activation> activations() const {
    std::vector<std::string> usual;
    for (int i = 0; i < directions_; ++i) usual.insert(usual.end(), kind_.activations.begin(), kind_.activations.end());
    const auto names = call_.get<std::vector<std::string>>("activations", usual);
    // The specification gives RNN two by default, whatever its direction.
    if (names.size() != usual.size() && (kind_.gates != 1 || names.size() != 2)) {
      refuse("it has {} activations, and needs {}", names.size(), usual.size());
    }
    return parse_activations(call_, names);
  }

  Tensors initial_states(int index) const {
    Tensors states;
    for (size_t i = 0; i < kind_.states; ++i) {
      states.push_back(call_.has(first_state + i)
                           ? take(call_[first_state + i], index, is_batch_first_ ? 1 : 0)
                           : bridge::broadcast_to(astype(0, x_.dtype()), {size_along(x_, 1), {hidden_}}));
    }
    return states;
  }

  // Every h, then the last states.
  Tensors run(const Direction& d) const {
    const Transition cell = kind_.make(d);
    const Tensor projected = matmul(x_, d.part(input_weights, 0, kind_.gates)) + d.part(biases, 0, kind_.gates);
    const Tensor length = call_.has(lengths) ? expand_dims(call_[lengths], 1) : Tensor();
    const auto step = [&](const Tensors& states, const std::pair<Tensor, Tensor>& row) {
      Tensors next = cell(states, row.first);
      if (!length.is_defined()) return std::pair{next, next[0]};
      const Tensor is_active = row.second < length, y = where(is_active, next[0], 0);
      for (size_t i = 0; i < next.size(); ++i) next[i] = where(is_active, next[i], states[i]);
      return std::pair{next, y};
    };
    if (length.is_defined())
      check((length >= 0) & (length <= dim(x_, 0)), "a sequence length lies outside the sequence");
    const auto [last, y] = scan(step, initial_states(d.index), std::pair{projected, arange_like(x_, 0)},
                                {.name = call_.node.op, .reverse = direction_ == "reverse" || d.index == 1});
    Tensors outputs = {y};
    // An empty sequence ends in zeros, as in ONNX Runtime.
    for (const Tensor& state : last) outputs.push_back(length.is_defined() ? where(length > 0, state, 0) : state);
    return outputs;
  }

  const Call& call_;
  CellKind kind_;
  std::string direction_;
  int directions_;
  int64_t hidden_;
  bool is_batch_first_;
  Tensor x_;  // [steps, batch, features]
};

Outputs run_rnn(const Call& call) { return Recurrence(call, {1, 1, {"Tanh"}, simple_cell}).run(); }
Outputs run_gru(const Call& call) { return Recurrence(call, {3, 1, {"Sigmoid", "Tanh"}, gru_cell}).run(); }
Outputs run_lstm(const Call& call) { return Recurrence(call, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstm_cell}).run(); }

#define GYRE_RECURRENT_ATTRIBUTES "activation_alpha activation_beta activations clip direction hidden_size layout"
constexpr Operator recurrent_table[] = {
    {"GRU", 7, {3, 6}, GYRE_RECURRENT_ATTRIBUTES " linear_before_reset", Role::computes, run_gru},
    {"LSTM", 7, {3, 8}, GYRE_RECURRENT_ATTRIBUTES " input_forget", Role::computes, run_lstm},
    {"RNN", 7, {3, 6}, GYRE_RECURRENT_ATTRIBUTES, Role::computes, run_rnn},
};
#undef GYRE_RECURRENT_ATTRIBUTES

}  // namespace

std::span<const Operator> recurrent_operators() { return recurrent_table; }

}  // namespace gyre::onnx
