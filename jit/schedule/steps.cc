// Turns each region into steps. A statement joins a recent kernel if the two may share data, their domains fit, and it
// needs nothing from that kernel but the element at the position in hand. Nothing moves past an effect or control flow.
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "jit/analysis/accesses.h"
#include "jit/schedule/overwrites.h"
#include "jit/schedule/schedule.h"

namespace gyre::compiler {
namespace {

using Reads = absl::InlinedVector<Read, 4>;

constexpr int max_kernel_size = 320;  // nodes
constexpr int max_kernel_reads = 24;
constexpr int64_t min_speculative_elements = 256;
constexpr int lookback = 8;  // steps

void add_read(Reads& reads, Value value, uint8_t access) {
  auto* found = std::ranges::find(reads, value, &Read::value);
  if (found == reads.end()) {
    reads.push_back({value, access});
  } else {
    found->access |= access;
  }
}

// What a statement's formula reads and reduces.
struct Footprint {
  Reads reads;
  std::optional<Domain> reduction;  // the first that siblings could share
  bool private_reduction = false;   // a product, or a reduction over another domain
  bool stays_outside = false;       // of any reduction
  int size = 0;
};

// Where a stored value is complete.
struct Producer {
  const rt::Region* region = nullptr;
  int step = -1;
};

// What a kernel's future members need to know of it.
struct KernelState {
  int size = 0;
  bool stays_outside = false;
  bool private_reduction = false;
};

class RegionGrouper {
 public:
  RegionGrouper(const rt::Graph& graph, const CompileOptions& options, Schedule& schedule,
                ValueMap<Producer>& producers, Overwrites& overwrites, const rt::Region& region)
      : graph_(graph),
        options_(options),
        schedule_(schedule),
        producers_(producers),
        overwrites_(overwrites),
        region_(region) {}

  // Returns the outer values that the region reads.
  std::vector<Value> run() && {
    for (const Value parameter : region_.parameters) producers_[parameter] = {&region_, -1};
    for (const Node& node : region_.nodes) add(node);

    std::vector<Value> outer;
    absl::flat_hash_set<Value> read_later;
    const auto is_last_read = [&](Value value) {
      if (!read_later.insert(value).second) return false;
      if (producers_[value].region != &region_) outer.push_back(value);
      return true;
    };
    for (const Value result : region_.results) {
      if (schedule_.stored[result]) is_last_read(result);
    }
    for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
      for (Statement& statement : step->statements)
        statement.kept = statement.update != nullptr || read_later.contains(statement.target);
      for (Read& read : step->reads) read.last = is_last_read(read.value);
    }
    schedule_.regions[&region_] = {std::move(steps_), std::move(read_later)};
    return outer;
  }

 private:
  void add(const Node& node) {
    if (takes_whole_values(node)) {
      add_barrier(node);
    } else if (!schedule_.stored[node.result()]) {
      return;
    } else if (is_update(node.op)) {
      add_update(node);
    } else if (node.op == Op::assemble) {
      const auto& places = node.get<rt::Assembly>().places;
      for (size_t i = 0; i < places.size(); ++i) add_statement({node.result(), node.operands[i], &places[i]});
    } else if (node.op == Op::reshape && schedule_.stored[node.operands[0]]) {
      append({.kind = Step::Kind::alias, .node = &node, .reads = {{node.operands[0], consumed}}});
    } else {
      add_statement({node.result(), node.result()});
    }
  }

  void append(Step step) {
    if (step.node != nullptr) {
      for (const Value result : step.node->results) producers_[result] = {&region_, static_cast<int>(steps_.size())};
    }
    steps_.push_back(std::move(step));
    kernels_.emplace_back();
  }

  void add_barrier(const Node& node) {
    Step step{.kind = Step::Kind::node, .node = &node};
    for (const Value operand : node.operands) {
      if (schedule_.stored[operand]) add_read(step.reads, operand, consumed);
    }
    if (node.op == Op::sort) {
      Footprint footprint;
      trace_lengths(node.operands[0], footprint);
      for (const Read& read : footprint.reads) add_read(step.reads, read.value, read.access);
    }
    for (const rt::Region& inner : node.regions) {
      for (const Value value : RegionGrouper(graph_, options_, schedule_, producers_, overwrites_, inner).run()) {
        add_read(step.reads, value, anywhere);
      }
    }
    append(std::move(step));
    first_joinable_ = static_cast<int>(steps_.size());
  }

  void add_update(const Node& node) {
    const Shape window = window_of(graph_, node);
    const Domain domain = Domain::of(window, 0, schedule_.lengths.of_window(node, window.rank()));
    const Value base = node.operands[0], written = node.operands[1];
    Footprint footprint;
    trace(written, graph_.shape(written).elements() == window.elements() ? at_outer : anywhere, footprint);
    for (const Value index : indices_of(node)) trace(index, anywhere, footprint);
    Statement statement{.target = node.result(), .source = node.result(), .update = &node};

    if (const std::optional<int> host = host_of(statement, domain, footprint)) {
      sink(*host);
      statement.reads_in_place = true;
    } else {
      append({.kind = Step::Kind::kernel, .domain = domain});
    }
    join(static_cast<int>(steps_.size()) - 1, statement, domain, footprint);
    Step& step = steps_.back();
    if (schedule_.stored[base]) add_read(step.reads, base, consumed);
    for (Read& read : step.reads) {
      if (is_read_in_place(read.value, step)) read.access = consumed;
    }
  }

  static bool is_read_in_place(Value value, const Step& step) {
    return std::ranges::any_of(step.statements, [&](const Statement& member) {
      return member.reads_in_place && member.update->operands[0] == value;
    });
  }

  // The kernel that computes what an update writes, if it can write that into the window and spare a temporary.
  std::optional<int> host_of(const Statement& statement, const Domain& domain, const Footprint& footprint) {
    const bool stays_in_registers =
        domain.lengths.empty() && domain.extents.elements() <= options_.thresholds.traded_elements;
    if (domain.extents.rank() == 0 || stays_in_registers || footprint.reduction || footprint.private_reduction ||
        !options_.enables(Optimization::fusion) || !options_.enables(Optimization::in_place))
      return std::nullopt;
    int host = -1;
    for (const Read& read : footprint.reads) {
      const auto [region, step] = producers_[read.value];
      if (region == &region_ && read.access == at_outer) host = std::max(host, step);
    }
    if (host < std::max(first_joinable_, static_cast<int>(steps_.size()) - lookback)) return std::nullopt;
    const Step& step = steps_[host];
    if (step.kind != Step::Kind::kernel || step.domain.outer() != domain || !can_sink(host)) return std::nullopt;

    const Value base = statement.update->operands[0];
    const auto gets_in_the_way = [&](const Statement& member) {
      const auto* read = std::ranges::find(footprint.reads, member.target, &Read::value);
      if (read != footprint.reads.end() && (read->access != at_outer || member.inner || member.is_partial()))
        return true;
      if (member.update == nullptr) return member.target == base;
      const Value other = member.update->operands[0];
      return !member.reads_in_place || member.target == base || other == base || is_variable(base) ||
             is_variable(other);
    };
    if (std::ranges::any_of(step.statements, gets_in_the_way)) return std::nullopt;
    auto statements = step.statements;
    statements.push_back(statement);
    const auto is_safe = [&](const Statement& each) {
      return each.update == nullptr || overwrites_.is_safe(*each.update, step.domain, statements, region_);
    };
    return std::ranges::all_of(statements, is_safe) ? std::optional(host) : std::nullopt;
  }

  // A variable is updated in place only by a step that updates nothing else.
  bool is_variable(Value value) const {
    return schedule_.defined[value] != nullptr && schedule_.defined[value]->op == Op::read_variable;
  }

  void trace(Value value, Access access, Footprint& footprint) const {
    if (schedule_.stored[value]) {
      add_read(footprint.reads, value, access);
      trace_lengths(value, footprint);
    } else {
      trace_definition(*schedule_.defined[value], access, footprint);
    }
  }

  void trace_lengths(Value value, Footprint& footprint) const {
    for (const Length& length : schedule_.lengths[value]) {
      if (length.exists() && schedule_.stored[length.value]) add_read(footprint.reads, length.value, anywhere);
    }
  }

  void trace_definition(const Node& node, Access access, Footprint& footprint) const {
    ++footprint.size;
    if (node.op == Op::resize) trace_lengths(node.result(), footprint);
    std::optional<Access> forced;
    if (is_long_reduction(graph_, node)) {
      forced = anywhere;
      if (node.op != Op::matmul) {
        const Domain domain = schedule_.lengths.domain_of(node.operands[0], node.get<rt::Reduction>().axes);
        if (!footprint.reduction) footprint.reduction = domain;
        if (footprint.reduction == domain) forced = at_inner;
      }
      footprint.private_reduction |= forced == anywhere;
    }
    for (size_t i = 0; i < node.operands.size(); ++i) {
      trace(node.operands[i], forced.value_or(keeps_position(graph_, node, i) ? access : anywhere), footprint);
    }
  }

  void add_statement(Statement statement) {
    Footprint footprint;
    footprint.stays_outside = schedule_.stays_outside_reductions[statement.target];
    if (statement.place != nullptr) {
      trace(statement.source, at_outer, footprint);
    } else {
      trace_definition(*schedule_.defined[statement.source], at_outer, footprint);
    }
    const Domain domain = footprint.reduction ? *footprint.reduction : schedule_.lengths.domain_of(statement.source);

    const int last = static_cast<int>(steps_.size()) - 1;
    const int earliest = std::max(first_joinable_, last + 1 - lookback);
    int needed = -1;
    for (const Read& read : footprint.reads) {
      if (producers_[read.value].region == &region_) needed = std::max(needed, producers_[read.value].step);
    }
    int chosen = last;
    while (chosen >= earliest && !((chosen >= needed || can_sink(chosen)) && can_join(chosen, domain, footprint)))
      --chosen;
    if (chosen < earliest) {
      chosen = last + 1;
      append({.kind = Step::Kind::kernel, .domain = domain});
    } else if (chosen < needed) {
      sink(std::exchange(chosen, last));
    }
    join(chosen, statement, domain, footprint);
  }

  // Whether a kernel may go behind all the later steps.
  bool can_sink(int position) const {
    return std::all_of(steps_.begin() + position + 1, steps_.end(), [&](const Step& later) {
      const auto depends = [&](const Statement& member) {
        return member.is_partial() || later.read_of(member.target) != nullptr;
      };
      return later.kind == Step::Kind::kernel && !later.updates() &&
             std::ranges::none_of(steps_[position].statements, depends);
    });
  }

  void sink(int position) {
    std::rotate(steps_.begin() + position, steps_.begin() + position + 1, steps_.end());
    std::rotate(kernels_.begin() + position, kernels_.begin() + position + 1, kernels_.end());
    for (; position < std::ssize(steps_); ++position) {
      for (const Statement& statement : steps_[position].statements) producers_[statement.target].step = position;
    }
  }

  // Whether a statement with no reduction runs inside the kernel's.
  static bool goes_inside(const Domain& kernel, const Domain& statement) {
    return kernel.reduced != 0 && statement.reduced == 0 && statement.extents == kernel.extents &&
           statement.lengths == kernel.lengths;
  }

  static uint8_t moved_inside(uint8_t access) {
    return (access & at_outer) != 0 ? (access & ~at_outer) | at_inner : access;
  }

  bool can_join(int position, const Domain& domain, const Footprint& footprint) const {
    const Step& step = steps_[position];
    const KernelState& kernel = kernels_[position];
    if (step.kind != Step::Kind::kernel || step.updates() || !options_.enables(Optimization::fusion)) return false;
    if (footprint.private_reduction || kernel.size + footprint.size > max_kernel_size) return false;
    if (step.reads.size() + footprint.reads.size() > max_kernel_reads) return false;

    const bool inside = goes_inside(step.domain, domain);
    const bool encloses = goes_inside(domain, step.domain);
    const bool beside = domain.reduced == 0 ? domain == step.domain.outer() : domain == step.domain;
    if (!(inside || encloses || beside) || (encloses && kernel.private_reduction)) return false;

    if ((inside && footprint.stays_outside) || (encloses && kernel.stays_outside)) return false;

    bool shares_data = false;
    for (const Read& read : footprint.reads) {
      const uint8_t access = inside ? moved_inside(read.access) : read.access;
      const auto* member = std::ranges::find(step.statements, read.value, &Statement::target);
      if (member != step.statements.end()) {
        if (member->place != nullptr || access != (member->inner || encloses ? at_inner : at_outer)) return false;
        shares_data = true;
      } else if (const Read* theirs = step.read_of(read.value)) {
        shares_data |= ((encloses ? moved_inside(theirs->access) : theirs->access) & access & ~anywhere) != 0;
      }
    }
    // Large elementwise work over one domain usually meets further on, and then neither side needs memory.
    const bool may_meet = domain == step.domain && domain.reduced == 0 && !kernel.private_reduction &&
                          domain.extents.elements() > min_speculative_elements;
    return shares_data || may_meet;
  }

  void join(int position, Statement statement, const Domain& domain, const Footprint& footprint) {
    Step& step = steps_[position];
    if (goes_inside(domain, step.domain)) {
      step.domain = domain;
      for (Statement& member : step.statements) member.inner = true;
      for (Read& read : step.reads) read.access = moved_inside(read.access);
    }
    statement.inner = goes_inside(step.domain, domain);
    for (const Read& read : footprint.reads) {
      if (std::ranges::find(step.statements, read.value, &Statement::target) != step.statements.end()) continue;
      add_read(step.reads, read.value, statement.inner ? moved_inside(read.access) : read.access);
    }
    step.statements.push_back(statement);
    kernels_[position].size += footprint.size;
    kernels_[position].stays_outside |= footprint.stays_outside;
    kernels_[position].private_reduction |= footprint.private_reduction;
    Producer& producer = producers_[statement.target];
    producer = {&region_, std::max(producer.step, position)};
  }

  const rt::Graph& graph_;
  const CompileOptions& options_;
  Schedule& schedule_;
  ValueMap<Producer>& producers_;
  Overwrites& overwrites_;
  const rt::Region& region_;
  std::vector<Step> steps_;
  std::vector<KernelState> kernels_;  // by step
  int first_joinable_ = 0;
};

}  // namespace

void group_into_steps(const rt::Graph& graph, const CompileOptions& options, Schedule& schedule) {
  ValueMap<Producer> producers(graph);
  Overwrites overwrites(graph, schedule);
  RegionGrouper(graph, options, schedule, producers, overwrites, graph.body).run();
}

}  // namespace gyre::compiler
