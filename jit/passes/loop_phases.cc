#include "jit/passes/loop_phases.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "jit/analysis/domain.h"
#include "jit/analysis/work.h"

namespace gyre::compiler {
namespace {

// Phases are numbered: maps are even and loops odd. What needs no carry and nothing costly has no phase, and is
// computed wherever it is wanted.
constexpr int any_phase = -1;

class PhasePlanner {
 public:
  PhasePlanner(const rt::Graph& graph, const LoopParts& loop, const CompileOptions& options)
      : graph_(graph), loop_(loop), thresholds_(options.thresholds), target_(options.target) {}

  std::vector<Phase> plan() {
    if (loop_.carries > 63 || std::ranges::none_of(nodes(), [&](const Node& node) { return wastes_lanes(node); })) {
      return {};
    }
    trace_dependences();
    const int last = number_phases();
    std::vector<Phase> phases(last + 1);
    for (const Value row : rt::ValueSpan(loop_.body.results).subspan(loop_.carries)) ask_for(row, phases);
    double work = 0;
    for (int number = last; number >= 0; --number) {
      fill(number, phases);
      work += work_of(phases[number]);
    }
    std::erase_if(phases, [](const Phase& phase) { return phase.body.results.empty(); });
    if (work * thresholds_.split_gain > instructions(loop_.body, 1)) phases.clear();
    return phases;
  }

 private:
  struct Facts {
    uint64_t needs = 0;  // bit i for carry i, on this trip or an earlier one; the top bit for the index
    uint64_t feeds = 0;  // the carries that need it
    int phase = any_phase;
  };

  const std::vector<Node>& nodes() const { return loop_.body.nodes; }
  int64_t lanes_of(Value value) const { return target_.lanes_of(graph_.dtype(value)); }

  bool wastes_lanes(const Node& node) const {
    return is_float(graph_.dtype(node.result())) && issue_time(graph_, node, target_.costs) >= thresholds_.costly_op &&
           2 * graph_.shape(node.result()).elements() <= lanes_of(node.result());
  }

  // Copies in two phases might fuse or add in different orders, so such a value is computed once.
  bool may_round_two_ways(const Node& node) const {
    const bool is_arithmetic = node.op == Op::mul || node.op == Op::add || node.op == Op::sub;
    return is_float(graph_.dtype(node.result())) && (is_arithmetic || is_reducing(node.op));
  }

  void trace_dependences() {
    facts_[loop_.body.parameters[0]].needs = uint64_t{1} << 63;
    for (size_t i = 0; i < loop_.carries; ++i) {
      facts_[loop_.parameter(i)].needs = uint64_t{1} << i;
      facts_[loop_.body.results[i]].feeds |= uint64_t{1} << i;
    }
    for (const Node& node : nodes()) {
      uint64_t needs = 0;
      for (const Value operand : node.operands) needs |= facts_[operand].needs;
      facts_[node.result()].needs |= needs;
    }
    for (auto node = nodes().rbegin(); node != nodes().rend(); ++node) {
      const uint64_t feeds = facts_[node->result()].feeds;
      for (const Value operand : node->operands) facts_[operand].feeds |= feeds;
    }
    // Warshall's closure: the carries that each carry needs, over any number of trips.
    std::vector<uint64_t> needs(loop_.carries);
    for (size_t i = 0; i < loop_.carries; ++i) needs[i] = facts_[loop_.body.results[i]].needs;
    for (size_t through = 0; through < loop_.carries; ++through) {
      for (uint64_t& set : needs) set |= (set >> through & 1) != 0 ? needs[through] : 0;
    }
    for (const Node& node : nodes()) {
      uint64_t& set = facts_[node.result()].needs;
      for (size_t i = 0; i < loop_.carries; ++i) set |= (set >> i & 1) != 0 ? needs[i] : 0;
    }
  }

  // Gives each value the earliest phase that it can have, and returns the last. Only a node that lies on no cycle
  // starts a map, so the numbers settle.
  int number_phases() {
    int last = 0;
    for (bool changed = true; std::exchange(changed, false);) {
      for (size_t i = 0; i < loop_.carries; ++i) {
        const int phase = std::max(facts_[loop_.body.results[i]].phase, 0) | 1;
        changed |= std::exchange(facts_[loop_.parameter(i)].phase, phase) != phase;
        last = std::max(last, phase);
      }
      for (const Node& node : nodes()) {
        int phase = any_phase;
        for (const Value operand : node.operands) phase = std::max(phase, facts_[operand].phase);
        Facts& own = facts_[node.result()];
        if (own.needs != 0 && may_round_two_ways(node)) phase = std::max(phase, 0);
        if (own.needs != 0 && (own.needs & own.feeds) == 0 && wastes_lanes(node)) phase = (phase + 1) & ~1;
        changed |= std::exchange(own.phase, phase) != phase;
        last = std::max(last, phase);
      }
    }
    return last;
  }

  void ask_for(Value value, std::vector<Phase>& phases) {
    rt::Values& outputs = phases[std::max(facts_[value].phase, 0)].outputs;
    if (std::ranges::count(outputs, value) == 0) outputs.push_back(value);
  }

  // Works back from the phase's results, and asks earlier phases for what they compute.
  void fill(int number, std::vector<Phase>& phases) {
    Phase& phase = phases[number];
    rt::Region& body = phase.body;
    phase.is_map = number % 2 == 0;
    for (size_t i = 0; i < loop_.carries; ++i) {
      if (facts_[loop_.parameter(i)].phase != number) continue;
      phase.carries.push_back(i);
      body.results.push_back(loop_.body.results[i]);
    }
    body.results.insert(body.results.end(), phase.outputs.begin(), phase.outputs.end());

    absl::flat_hash_set<Value> wanted;
    const auto is_earlier = [&](Value value) {
      return facts_[value].phase != any_phase && facts_[value].phase < number;
    };
    const auto want = [&](Value value) {
      if (!wanted.insert(value).second || !is_earlier(value)) return;
      phase.inputs.push_back(value);
      ask_for(value, phases);
    };
    std::ranges::for_each(body.results, want);
    for (auto node = nodes().rbegin(); node != nodes().rend(); ++node) {
      if (!wanted.contains(node->result()) || is_earlier(node->result())) continue;
      body.nodes.push_back(*node);
      std::ranges::for_each(node->operands, want);
    }
    std::ranges::reverse(body.nodes);

    body.parameters = phase.inputs;
    body.parameters.insert(body.parameters.begin(), loop_.body.parameters[0]);
    for (const size_t i : phase.carries) body.parameters.push_back(loop_.parameter(i));
  }

  // For each trip, when `trips` of them share the vectors.
  double vectors_in(Value value, double trips) const {
    const auto elements = static_cast<double>(graph_.shape(value).elements());
    return std::ceil(elements * trips / static_cast<double>(lanes_of(value))) / trips;
  }

  double instructions(const rt::Region& region, double trips) {
    double total = 0;
    for (const Node& node : region.nodes) {
      if (facts_[node.result()].needs == 0 || is_view(node.op)) continue;
      double vectors = vectors_in(is_update(node.op) ? node.operands[1] : node.result(), trips);
      if (is_reducing(node.op)) {
        for (const Value operand : node.operands) vectors += vectors_in(operand, trips);
      }
      total += issue_time(graph_, node, target_.costs) * vectors;
    }
    return total;
  }

  // A loop's instructions count double. They wait for one another, and the unsplit loop hides other work in those
  // waits.
  double work_of(const Phase& phase) {
    const double trips = phase.is_map ? target_.vector_bytes / 4.0 : 1;
    double total = instructions(phase.body, trips);
    for (const Value passed : phase.inputs) total += vectors_in(passed, trips) / 2;
    for (const Value passed : phase.outputs) total += vectors_in(passed, trips) / 2;
    return phase.is_map ? total : 2 * total;
  }

  const rt::Graph& graph_;
  const LoopParts& loop_;
  const Thresholds& thresholds_;
  const Target& target_;
  absl::flat_hash_map<Value, Facts> facts_;
};

}  // namespace

std::vector<Phase> phases_of(const rt::Graph& graph, const LoopParts& loop, const CompileOptions& options) {
  return PhasePlanner(graph, loop, options).plan();
}

}  // namespace gyre::compiler
