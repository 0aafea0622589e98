// If, Scan, and calls of functions.
#include <algorithm>

#include "onnx/evaluator.h"
#include "onnx/operators.h"

namespace gyre::onnx {
namespace {

// An If whose condition only the running program knows. Most become a `cond` at the first attempt. The attempt is
// abandoned if a branch cannot be typed, which must fail only when that branch is taken, or if the branches' shapes
// differ.
class TracedIf {
 public:
  TracedIf(const Call& call, const Tensor& condition) : call_(call), condition_(condition) {}

  Values run() {
    try {
      return record();
    } catch (const Untypable& untypable) {
      check(untypable.which ? !condition_ : condition_, untypable.message);
      return values_of(tensors_of(branch(!untypable.which)));
    } catch (const Unequal&) {
      call_.settle(0);
      find_common_shapes();
      return record();
    }
  }

  Values branch(bool which) const {
    return call_.evaluator.run(call_.graph(which ? "then_branch" : "else_branch"), {});
  }

 private:
  struct Untypable {
    bool which;
    std::string message;
  };
  struct Unequal {};

  Values record() {
    Sources sources = 0;
    const auto attempt = [&](bool which) {
      Values results;
      if (const auto failure = failure_of([&] { results = branch(which); })) throw Untypable{which, *failure};
      for (const Value& result : results) sources |= result.tensor.is_traced() ? result.sources : 0;
      Tensors tensors = tensors_of(results);
      // PyTorch writes `a and b` as an If, of which one side may give a scalar and the other a vector of one.
      for (size_t i = 0; i < std::min(tensors.size(), call_.node.outputs.size()); ++i) {
        if (call_.node.is_only_tested[i] && tensors[i].partial_shape().elements() == 1)
          tensors[i] = reshape(tensors[i], {});
      }
      types_[which] = specs_of(tensors);
      if (common_) return loosened(tensors);
      if (types_[!which] && types_[!which] != types_[which]) throw Unequal{};
      return tensors;
    };
    const Tensors results =
        cond(condition_, [&] { return attempt(true); }, [&] { return attempt(false); }, {.name = call_.node.name});
    return values_of(results, sources);
  }

  void find_common_shapes() {
    const std::vector<Spec>&a = *types_[1], &b = *types_[0];
    if (a.size() != b.size()) refuse("its branches give {} and {} outputs", a.size(), b.size());
    common_.emplace();
    for (size_t i = 0; i < a.size(); ++i) {
      if (a[i].dtype != b[i].dtype) refuse<DTypeError>("its branches give {} and {}", a[i], b[i]);
      common_->push_back(common_shape(a[i].shape, b[i].shape));
      if (!common_->back()) {
        refuse<Unsupported>("its branches give {} and {}, so the rank depends on data; run the model eagerly", a[i],
                            b[i]);
      }
    }
  }

  // A loop's result has the shape of its invariant, even if it makes no trips.
  Tensors loosened(const Tensors& tensors) const {
    return for_loop(0, 0, [](const Tensor&, const Tensors& same) { return same; }, tensors,
                    {.shape_invariants = *common_});
  }

  const Call& call_;
  Tensor condition_;
  std::optional<std::vector<Spec>> types_[2];
  std::optional<std::vector<std::optional<Shape>>> common_;
};

Outputs run_if(const Call& call) {
  const Tensor condition = call.scalar(0);
  if (condition.dtype() != boolean) refuse<DTypeError>("its condition is {}, not a boolean", call[0].spec());
  TracedIf choice(call, condition);
  return condition.is_traced() ? choice.run() : choice.branch(condition.item<bool>());
}

// An attribute with a number for each scanned input or output, which are all 0 by default.
Integers scan_settings(const Call& call, std::string_view attribute, size_t count) {
  Integers settings = call.get<Integers>(attribute, Integers(count));
  if (settings.size() != count) refuse("'{}' has {} entries, and needs {}", attribute, settings.size(), count);
  if (attribute.ends_with("directions") &&
      std::ranges::any_of(settings, [](int64_t each) { return each != 0 && each != 1; })) {
    refuse("'{}' may hold only 0 and 1", attribute);
  }
  return settings;
}

Outputs run_scan(const Call& call) {
  const Graph& body = call.graph("body");
  const auto scanned = static_cast<size_t>(call.get<int64_t>("num_scan_inputs"));
  if (scanned < 1 || scanned > call.size()) refuse("'num_scan_inputs' must be from 1 to {}", call.size());
  const size_t carried = call.size() - scanned;
  if (body.outputs.size() < carried) refuse("its body gives {} outputs for {} states", body.outputs.size(), carried);
  const size_t stacked = body.outputs.size() - carried;
  const Integers input_axes = scan_settings(call, "scan_input_axes", scanned);
  const Integers input_directions = scan_settings(call, "scan_input_directions", scanned);
  const Integers output_axes = scan_settings(call, "scan_output_axes", stacked);
  const Integers output_directions = scan_settings(call, "scan_output_directions", stacked);

  Tensors sequences;
  for (size_t i = 0; i < scanned; ++i) {
    const Tensor& x = call[carried + i];
    const Tensor rows = moveaxis(x, checked_axis(input_axes[i], x.rank()), 0);
    sequences.push_back(input_directions[i] == 1 ? flip(rows, 0) : rows);
  }
  const auto step = [&](Tensors inputs, const Tensors& rows) {
    inputs.insert(inputs.end(), rows.begin(), rows.end());
    return cut(tensors_of(call.evaluator.run(body, values_of(inputs))), carried);
  };
  auto [outputs, stacks] = scan(step, call.tensors(0, carried), sequences, {.name = call.node.name});
  for (size_t i = 0; i < stacked; ++i) {
    const Tensor rows = output_directions[i] == 1 ? flip(stacks[i], 0) : stacks[i];
    outputs.push_back(moveaxis(rows, 0, checked_axis(output_axes[i], rows.rank())));
  }
  return values_of(outputs);
}

constexpr Operator control_table[] = {
    {"If", 1, {1}, "then_branch else_branch", Role::controls, run_if},
    {"Loop", 1, {0, any_number}, "body", Role::controls, run_loop},
    {"Scan",
     9,
     {1, any_number},
     "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes scan_output_directions",
     Role::controls,
     run_scan},
};

}  // namespace

const Operator function_call = {"", 0, {0, any_number}, "body", Role::controls, [](const Call& call) -> Outputs {
                                  return call.evaluator.run(call.graph("body"), call.inputs);
                                }};

std::span<const Operator> control_operators() { return control_table; }

}  // namespace gyre::onnx
