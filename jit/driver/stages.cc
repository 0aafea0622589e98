#include "jit/driver/stages.h"

#include <algorithm>
#include <atomic>
#include <list>
#include <mutex>
#include <optional>

#include "jit/driver/executable.h"
#include "runtime/format.h"
#include "runtime/graph/builder.h"
#include "runtime/graph/specialise.h"
#include "runtime/interpreter/interpreter.h"
#include "runtime/log.h"

namespace gyre::compiler {
namespace {

// What is known of each value before the program runs.
class Foresight {
 public:
  explicit Foresight(const rt::Graph& graph)
      : graph_(graph), constants_(graph.types.size()), from_shapes_(graph.types.size()) {
    survey(graph.body);
  }

  const rt::Array* constant(rt::Value value) const { return constants_[rt::index_of(value)]; }

  // An integer scalar that only shapes decide. It may be a loop's limit, and so the length of a stack.
  bool is_size(rt::Value value) const { return from_shapes_[rt::index_of(value)]; }

  // Whether the shapes that reach the node leave one inside it, or after it, open.
  bool needs_host(const rt::Node& node) const {
    const auto is_partial = [&](rt::Value value) { return !graph_.shape(value).is_known(); };
    if (node.op == rt::Op::list_stack) return true;
    if (node.op == rt::Op::range || node.op == rt::Op::nonzero) return true;
    if (node.op == rt::Op::switch_case && std::ranges::any_of(node.results, is_partial)) return true;
    if (node.op == rt::Op::while_loop) {
      const auto lets_change = [](const std::optional<Shape>& invariant) {
        return invariant && !invariant->is_known();
      };
      if (std::ranges::any_of(node.get<rt::Loop>().invariants, lets_change)) return true;
      const bool has_stacks = node.results.size() >= node.operands.size();
      if (has_stacks && !is_size(node.operands[0])) return true;
    }
    return std::ranges::any_of(node.regions, [&](const rt::Region& region) {
      return std::ranges::any_of(region.nodes, [&](const rt::Node& inner) { return needs_host(inner); });
    });
  }

 private:
  void survey(const rt::Region& region) {
    for (const rt::Node& node : region.nodes) {
      for (const rt::Region& inner : node.regions) survey(inner);
      if (node.op == rt::Op::constant) constants_[rt::index_of(node.result())] = &node.get<rt::Literal>().array;
      if (gives_size(node)) from_shapes_[rt::index_of(node.result())] = true;
    }
  }

  // Only what the builder is sure to fold. A division is left out unless its divisor is a constant that cannot fault.
  bool gives_size(const rt::Node& node) const {
    if (node.op == rt::Op::dim) return true;
    if (node.op != rt::Op::constant && rt::info(node.op).kind != rt::OpKind::elementwise) return false;
    const rt::Type& type = graph_.type(node.result());
    if (type.shape.rank() != 0 || (type.dtype != i32 && type.dtype != i64)) return false;
    if (node.op == rt::Op::floor_div || node.op == rt::Op::mod) {
      const rt::Array* divisor = constant(node.operands[1]);
      if (divisor == nullptr || rt::to_integer(*divisor) == 0) return false;
    }
    return std::ranges::all_of(node.operands, [&](rt::Value operand) { return is_size(operand); });
  }

  const rt::Graph& graph_;
  std::vector<const rt::Array*> constants_;
  std::vector<bool> from_shapes_;
};

}  // namespace

class Stage {
 public:
  Stage(const rt::Graph& graph, const rt::NodeRun& run, rt::Values results, const Foresight& foresight)
      : graph_(graph),
        region_{{run.inputs.begin(), run.inputs.end()}, {run.nodes.begin(), run.nodes.end()}, std::move(results)},
        repeats_(run.repeats) {
    rt::Arrays constants;
    bool is_foreseen = true;
    for (const rt::Value input : run.inputs) {
      const rt::Array* constant = foresight.constant(input);
      is_fixed_.push_back(constant != nullptr || foresight.is_size(input));
      constants.push_back(constant != nullptr ? *constant : rt::Array());
      is_foreseen &= constant != nullptr || (!is_fixed_.back() && graph.shape(input).is_known());
    }
    if (is_foreseen) foreseen_ = find_or_compile(constants);
  }

  rt::Arrays run(rt::ArraySpan inputs, const rt::State& state) {
    rt::Arrays arguments;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!is_fixed_[i]) arguments.push_back(inputs[i]);
    }
    if (foreseen_) return foreseen_->run(arguments, state);
    if (const std::shared_ptr<const Executable> code = find_or_compile(inputs)) return code->run(arguments, state);
    std::call_once(overflowed_, [&] {
      rt::warn(
          fmt::format("a loop in '{}' has met more than {} shapes, and runs further ones uncompiled; collect "
                      "values in a TensorArray, or in a tensor of fixed size",
                      graph_.name, max_stage_variants));
      is_native_ = false;
      uncompiled_plan_ = rt::make_plan(region_);
    });
    return rt::interpret(graph_, uncompiled_plan_, inputs, state);
  }

  const Executable* foreseen() const { return foreseen_.get(); }
  size_t compilations() const { return compilations_; }
  bool is_native() const { return is_native_; }

 private:
  // The inputs' sizes, and the values of those that are sizes themselves.
  using Key = absl::InlinedVector<int64_t, 16>;
  struct Variant {
    Key key;
    std::shared_ptr<const Executable> code;  // shared, so that it outlives its eviction while a thread runs it
  };

  // An input that is not there has the type that the graph gives it.
  const rt::Type& type_of(rt::ArraySpan inputs, size_t i) const {
    return inputs[i] ? inputs[i].type() : graph_.type(region_.parameters[i]);
  }

  Key key_of(rt::ArraySpan inputs) const {
    Key key;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const rt::Type& type = type_of(inputs, i);
      for (const int64_t size : type.shape) key.push_back(size);
      const bool is_integer_scalar = type.shape.rank() == 0 && (type.dtype == i32 || type.dtype == i64);
      if (is_fixed_[i] && is_integer_scalar) key.push_back(rt::to_integer(inputs[i]));
    }
    return key;
  }

  // Null if the stage has stopped compiling.
  std::shared_ptr<const Executable> find_or_compile(rt::ArraySpan inputs) {
    Key key = key_of(inputs);
    std::unique_lock lock(mutex_);
    if (auto code = find(key)) return code;
    if (repeats_ && variants_.size() == max_stage_variants) return nullptr;
    lock.unlock();  // other shapes' calls go on meanwhile
    std::shared_ptr<const Executable> code = compile_for(inputs);
    ++compilations_;
    if (!code->is_native()) is_native_ = false;
    lock.lock();
    if (auto rival = find(key)) return rival;
    variants_.push_front({std::move(key), code});
    if (variants_.size() > max_stage_variants) variants_.pop_back();
    return code;
  }

  std::shared_ptr<const Executable> find(const Key& key) {
    const auto found = std::ranges::find(variants_, key, &Variant::key);
    if (found == variants_.end()) return nullptr;
    variants_.splice(variants_.begin(), variants_, found);
    return found->code;
  }

  std::shared_ptr<const Executable> compile_for(rt::ArraySpan inputs) const {
    rt::GraphBuilder builder(graph_.name);
    rt::Values arguments;
    std::vector<rt::Type> types;
    for (size_t i = 0; i < inputs.size(); ++i) {
      arguments.push_back(is_fixed_[i] ? builder.constant(inputs[i])
                                       : builder.parameter(types.emplace_back(type_of(inputs, i))));
    }
    const rt::Graph stage = rt::specialise_region(std::move(builder), graph_, region_, arguments);
    rt::ensure(rt::has_known_shapes(stage), "a stage has a shape that its inputs do not decide");
    return std::make_shared<const Executable>(stage, types);
  }

  const rt::Graph& graph_;
  const rt::Region region_;
  const bool repeats_;
  std::vector<bool> is_fixed_;  // by input: compiled in as a constant
  std::shared_ptr<const Executable> foreseen_;

  std::mutex mutex_;
  std::list<Variant> variants_;  // most recently used first
  std::atomic<size_t> compilations_ = 0;
  std::atomic<bool> is_native_ = true;
  std::once_flag overflowed_;
  rt::RegionPlan uncompiled_plan_;
};

Stages::Stages(const rt::Graph& graph) : graph_(graph) {
  const Foresight foresight(graph);
  const auto prepare = [&](const rt::NodeRun& run) -> rt::Routine {
    // Constants go round the stage, which would copy them on every call.
    rt::Arrays constants;
    rt::Values computed;
    for (const rt::Value output : run.outputs) {
      const rt::Array* constant = foresight.constant(output);
      constants.push_back(constant != nullptr ? *constant : rt::Array());
      if (constant == nullptr) computed.push_back(output);
    }
    Stage* stage = nullptr;
    if (std::ranges::any_of(run.nodes, [](const rt::Node& node) { return node.op != rt::Op::constant; })) {
      stage = stages_.emplace_back(std::make_unique<Stage>(graph, run, computed, foresight)).get();
    }
    return [stage, constants](rt::ArraySpan inputs, const rt::State& state) {
      rt::Arrays outputs = constants, results = stage != nullptr ? stage->run(inputs, state) : rt::Arrays();
      for (size_t i = 0, next = 0; i < outputs.size(); ++i) {
        if (!outputs[i]) outputs[i] = std::move(results[next++]);
      }
      return outputs;
    };
  };
  plan_ = rt::make_plan(graph.body, {[&](const rt::Node& node) { return !foresight.needs_host(node); }, prepare});
}

Stages::~Stages() = default;

rt::Arrays Stages::run(rt::ArraySpan inputs, const rt::State& state) const {
  return rt::interpret(graph_, plan_, inputs, state);
}

std::string Stages::describe(absl::FunctionRef<std::string(const rt::Graph&)> text_of) const {
  std::string text;
  for (size_t i = 1; i <= stages_.size(); ++i) {
    const Executable* code = stages_[stages_.size() - i]->foreseen();
    text += fmt::format("; stage {} of {}\n{}", i, stages_.size(),
                        code != nullptr ? code->describe(text_of) : "; compiled when it is reached\n");
  }
  return text;
}

bool Stages::is_native() const {
  return std::ranges::all_of(stages_, [](const std::unique_ptr<Stage>& stage) { return stage->is_native(); });
}

size_t Stages::compilations() const {
  size_t total = 0;
  for (const std::unique_ptr<Stage>& stage : stages_) total += stage->compilations();
  return total;
}

}  // namespace gyre::compiler
