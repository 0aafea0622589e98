#include <algorithm>
#include <array>
#include <optional>

#include "runtime/format.h"
#include "runtime/graph/print.h"
#include "tests/fuzz/program.h"

namespace gyre::test {
namespace {

using rt::Node;
using rt::Op;

// Marks the values of which every element goes into a marked one, or into a variable.
void mark_surely_used(const rt::Graph& graph, const rt::Region& region, std::vector<bool>& used) {
  for (auto node = region.nodes.rbegin(); node != region.nodes.rend(); ++node) {
    for (const rt::Region& inner : node->regions) {
      std::vector<bool> if_run = used;  // a region may never run, so its uses count only for its own values
      for (size_t i = 0; i < node->results.size() && node->op != Op::while_loop; ++i) {
        if (used[index_of(node->results[i])]) if_run[index_of(inner.results[i])] = true;
      }
      mark_surely_used(graph, inner, if_run);
      for_each_node(inner, [&](const Node& own) {
        for (const rt::Value result : own.results) used[index_of(result)] = if_run[index_of(result)];
      });
    }
    const bool takes_all = (info(node->op).kind == rt::OpKind::elementwise && node->op != Op::select) ||
                           node->op == Op::reduce_sum || node->op == Op::reduce_max;
    const bool passes_on = takes_all && used[index_of(node->result())] && graph.shape(node->result()).elements() != 0;
    if (!passes_on && node->op != Op::assign_variable) continue;
    for (const rt::Value operand : node->operands) used[index_of(operand)] = true;
  }
}

// Whether compiled code must report the interpreter's fault, or some other. It may drop one whose result is unused.
bool is_required(const rt::Graph& graph, const Outcome& expected) {
  if (expected.error_type == "CheckError" || expected.error.starts_with("list_")) return true;
  std::vector<bool> used(graph.types.size());
  for (const rt::Value result : graph.body.results) used[index_of(result)] = true;
  mark_surely_used(graph, graph.body, used);
  bool is_marked = false, all_used = true;
  for_each_node(graph.body, [&](const Node& node) {
    if (!node.where.is_known() || node.results.empty()) return;
    is_marked |= expected.error.find(rt::to_string(node.where)) != std::string::npos;
    all_used &= used[index_of(node.result())] && graph.shape(node.result()).elements() != 0;
  });
  return is_marked && all_used;
}

// Between one effect and the next, which of two faults is reported is open. Checks are effects.
std::string judge_required_error(const Outcome& expected, const Outcome& got) {
  if (got.error.empty()) return "does not raise: " + expected.error;
  const bool is_check = expected.error_type == "CheckError" || got.error_type == "CheckError";
  return is_check && got.error != expected.error ? "raises another error: " + got.error + ", not " + expected.error
                                                 : "";
}

Match match_for(const Facts& facts) {
  return facts.approximate ? Match::elementary : facts.unsigned_zeros ? Match::value : Match::bits;
}

std::string judge_results(const Program& program, const Outcome& expected, const Outcome& got) {
  for (size_t i = 0; i < expected.outputs.size(); ++i) {
    const Match match = match_for(program.facts[index_of(program.call.graph.body.results[i])]);
    if (const std::string wrong = difference(expected.outputs[i], got.outputs[i], match); !wrong.empty()) {
      return fmt::format("differs: output {} {}", i, wrong);
    }
  }
  for (size_t i = 0; i < expected.state.size(); ++i) {
    if (const std::string wrong = difference(expected.state[i], got.state[i], Match::value); !wrong.empty()) {
      return fmt::format("differs: variable or list {} {}", i, wrong);
    }
  }
  return "";
}

// Whether this is the outcome whatever a bad index is taken to mean, which shows that its access is unused. That is
// asked of all accesses, or of one alone if another goes on to fail.
bool ignores_bad_indices(const Program& program, const Outcome& got, std::optional<rt::Value> only = std::nullopt) {
  return std::ranges::all_of(std::array{rt::Bounds::clamp, rt::Bounds::zero}, [&](rt::Bounds bounds) {
    Call lenient = program.call;
    for_each_node(lenient.graph.body, [&](Node& node) {
      auto* indexing = std::get_if<rt::Indexing>(&node.attributes);
      if (indexing != nullptr && node.result() == only.value_or(node.result())) indexing->bounds = bounds;
    });
    const Outcome expected = run_interpreted(lenient);
    return expected.error.empty() == got.error.empty() && judge_results(program, expected, got).empty();
  });
}

bool drops_unused_fault(const Program& program, const Outcome& expected, const Outcome& got) {
  if (got.error.empty()) return ignores_bad_indices(program, got);
  if (judge_results(program, expected, got).empty()) return false;
  bool found = false;
  for_each_node(program.call.graph.body, [&](const Node& node) {
    found = found || (node.op == Op::gather && ignores_bad_indices(program, got, node.result()));
  });
  return found;
}

}  // namespace

std::string judge(const Program& program, const Outcome& expected) {
  const Outcome got = run_compiled(program.call, program.options, program.placement);
  if (expected.error.empty()) {
    if (!got.error.empty()) return "raises where the interpreter does not: " + got.error;
  } else if (!is_required(program.call.graph, expected) &&
             (!program.uses_every_result || drops_unused_fault(program, expected, got))) {
    return "";
  } else if (std::string verdict = judge_required_error(expected, got); !verdict.empty()) {
    return verdict;
  }
  return judge_results(program, expected, got);
}

std::string to_string(const Program& program) {
  const compiler::Target& target = program.options.target;
  const compiler::Thresholds& thresholds = program.options.thresholds;
  std::string text = fmt::format(
      "registers: {} vector, {} general; thresholds: {}, {}, {}, {}, {}, {}; optimizations off, by number:",
      target.vector_registers, target.general_registers, thresholds.parallel_cost, thresholds.near_cache_elements,
      thresholds.far_cache_bytes, thresholds.costly_op, thresholds.block_trips, thresholds.split_gain);
  for (size_t i = 0; i < program.options.disabled.size(); ++i) {
    if (program.options.disabled[i]) text += fmt::format(" {}", i);
  }
  text += "\n" + rt::to_string(program.call.graph);
  const auto describe = [&](const char* kind, const std::vector<rt::Array>& arrays) {
    for (size_t i = 0; i < arrays.size(); ++i) {
      if (arrays[i].size() <= 24)
        text += fmt::format("{} {} = {}\n", kind, i, rt::to_string(arrays[i].reshaped({arrays[i].size()})));
    }
  };
  describe("input", program.call.inputs);
  describe("variable", program.call.variables);
  return text;
}

}  // namespace gyre::test
