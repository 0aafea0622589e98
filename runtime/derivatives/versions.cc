#include "runtime/derivatives/versions.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

namespace gyre::rt {
namespace {

// Below this, a trip's reads are a few scalars, and a stack of them lets the trips run side by side.
constexpr double min_saved_bytes = 64;
constexpr int64_t assumed_size = 64;  // of an unknown axis, or count of trips

size_t position_in(const Node& node, Value result) {
  return static_cast<size_t>(std::ranges::find(node.results, result) - node.results.begin());
}

// The version that the region begins with.
Value first_version(const ForwardPass& pass, const Region& region, Value value) {
  for (const Definition* at; value != Value::none && (at = pass.definition(value)) != nullptr;) {
    if (at->after.region != &region || at->node == nullptr) break;
    value = earlier_version(pass, value);
  }
  return value;
}

bool is_updated_carry(const ForwardPass& pass, const Node& loop, size_t carry) {
  const Region& body = loop.regions.front();
  return carry + 1 < loop.operands.size() &&
         first_version(pass, body, body.results[carry]) == body.parameters[carry + 1];
}

// The bytes of an array that a region reads and overwrites.
class Traffic {
 public:
  Traffic(const Algebra& algebra, const ForwardPass& pass) : a_(algebra), pass_(pass) {}

  // Adds the versions that lead to a result of the region, and what their updates overwrite.
  void add_writes(const Region& region, Value version, double runs) {
    for (; pass_.definition(version)->after.region == &region; version = earlier_version(pass_, version)) {
      versions_.insert(version);
      const Node* node = pass_.definition(version)->node;
      if (node == nullptr) return;
      if (is_update(node->op)) written += runs * window_bytes(*node);
      for (const Region& inner :
           absl::MakeSpan(node->regions).first(node->op == Op::while_loop ? 1 : node->regions.size())) {
        add_writes(inner, inner.results[position_in(*node, version)], runs * typical_runs(a_, *node));
      }
    }
  }

  void add_reads(const Region& region, double runs) {
    for (const Node& node : region.nodes) {
      for (const Region& inner : node.regions) add_reads(inner, runs * typical_runs(a_, node));
      if (node.op == Op::while_loop || node.results.empty()) continue;
      for (const Value operand : ValueSpan(node.operands).subspan(is_update(node.op) ? 1 : 0)) {
        const bool picks = node.op == Op::gather || node.op == Op::slice;
        if (versions_.contains(operand)) read += runs * weight(a_.type(picks ? node.result() : operand));
      }
    }
  }

  double read = 0, written = 0;

 private:
  double window_bytes(const Node& update) const {
    return weight(result_types(a_.builder.graph(), read_of_window(update), nullptr).front());
  }

  const Algebra& a_;
  const ForwardPass& pass_;
  absl::flat_hash_set<Value> versions_;
};

}  // namespace

Value earlier_version(const ForwardPass& pass, Value value) {
  const Node& node = *pass.definition(value)->node;
  const size_t position = position_in(node, value);
  if (is_update(node.op)) return node.operands[0];
  if (node.op == Op::while_loop && is_updated_carry(pass, node, position)) return node.operands[position + 1];
  if (node.op != Op::switch_case) return Value::none;
  const auto start = [&](const Region& arm) { return first_version(pass, arm, arm.results[position]); };
  const Value first = start(node.regions.front());
  const bool agree =
      std::all_of(node.regions.begin() + 1, node.regions.end(), [&](const Region& arm) { return start(arm) == first; });
  return agree ? first : Value::none;
}

bool is_better_rewound(const Algebra& algebra, const ForwardPass& pass, const Node& loop, size_t carry) {
  const Region& body = loop.regions.front();
  const Value array = body.parameters[carry + 1];
  const double bytes = weight(algebra.type(array));
  if (!algebra.shape(array).is_known() || bytes <= 2 * min_saved_bytes) return false;
  if (body.results[carry] == array || !is_updated_carry(pass, loop, carry)) return false;
  Traffic traffic(algebra, pass);
  traffic.add_writes(body, body.results[carry], 1);
  traffic.add_reads(body, 1);
  // What is overwritten is kept, and also written back.
  const double saved = std::min(traffic.read, bytes) - 1.5 * traffic.written;
  // An outer loop would have to keep the last version of every run.
  const bool is_inner = pass.owner(*pass.before(loop).region) != nullptr;
  return saved > min_saved_bytes && (!is_inner || saved * typical_runs(algebra, loop) >= bytes);
}

double weight(const Type& type) {
  auto bytes = static_cast<double>(size_of(type.dtype));
  for (const int64_t size : type.shape) bytes *= static_cast<double>(size == any_dim ? assumed_size : size);
  return bytes;
}

double typical_runs(const Algebra& algebra, const Node& node) {
  if (node.op != Op::map && node.op != Op::while_loop) return 1.0 / static_cast<double>(node.regions.size());
  int64_t runs = node.op == Op::map ? algebra.shape(node.operands[0])[0] : any_dim;
  if (node.op == Op::while_loop) {
    if (const Array* limit = algebra.builder.constant_of(node.operands[0]))
      runs = std::max<int64_t>(to_integer(*limit), 0);
    if (node.regions.size() > 1) runs = std::min(runs, assumed_size);
  }
  return static_cast<double>(runs == any_dim ? assumed_size : runs);
}

}  // namespace gyre::rt
