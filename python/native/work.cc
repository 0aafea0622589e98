#include "python/native/work.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cstdint>
#include <limits>

namespace gyre::python {
namespace {

struct WorkCounter {
  static constexpr double unknown = std::numeric_limits<double>::infinity();

  const rt::Graph& graph;
  double open_trips;
  absl::flat_hash_map<rt::Value, int64_t> integers = {};

  double elements(rt::ValueSpan values) const {
    double total = 0;
    for (const rt::Value value : values) {
      total += graph.shape(value).is_known() ? static_cast<double>(graph.shape(value).elements()) : unknown;
    }
    return total;
  }

  double trips(const rt::Node& node) const {
    if (node.op == rt::Op::switch_case) return 1;
    const auto limit = node.op == rt::Op::while_loop ? integers.find(node.operands[0]) : integers.end();
    if (limit == integers.end()) return unknown;
    return limit->second == INT64_MAX ? open_trips : std::max(static_cast<double>(limit->second), 1.0);
  }

  double count(const rt::Node& node) {
    using enum rt::Op;
    const rt::ValueSpan operands = node.operands;
    switch (node.op) {
      case constant:
        if (graph.type(node.result()) == Spec{{}, i64}) {
          integers[node.result()] = *static_cast<const int64_t*>(node.get<rt::Literal>().array.data());
        }
        return 0;
      case reshape:
      case transpose:
        return 1;
      case gather:
      case slice:
        return elements(node.results);
      case update_slice:
        return elements(operands.subspan(1));
      case scatter:
      case scatter_add: {
        const Shape& base = graph.shape(operands[0]);
        if (!base.is_known()) return unknown;
        const int first = node.get<rt::Indexing>().axis, last = first + static_cast<int>(operands.size()) - 2;
        const int64_t each = base.slice(0, first).elements() * base.slice(last).elements();
        return elements(operands.subspan(1)) * static_cast<double>(std::max<int64_t>(each, 1));
      }
      case matmul:
        return (1 + elements(operands.first(1))) * (1 + elements(operands.last(1)));
      default:
        break;
    }
    if (node.regions.empty()) return elements(operands) + elements(node.results);
    double total = 0;
    for (const rt::Region& region : node.regions) total += trips(node) * count(region);
    return total;
  }

  double count(const rt::Region& region) {
    double total = 1;
    for (const rt::Node& node : region.nodes) total += count(node);
    return total;
  }
};

}  // namespace

double elements_handled(const rt::Graph& graph, double open_trips) {
  WorkCounter counter{graph, open_trips};
  return counter.count(graph.body);
}

}  // namespace gyre::python
