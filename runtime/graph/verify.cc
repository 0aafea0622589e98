#include "runtime/graph/verify.h"

#include <gyre/error.h>

#include <vector>

#include "runtime/format.h"
#include "runtime/graph/type_rules.h"
#include "runtime/log.h"

namespace gyre::rt {
namespace {

class Verifier {
 public:
  explicit Verifier(const Graph& graph)
      : graph_(graph), visibility_(graph.types.size()), constants_(graph.types.size()) {}

  void check(const Region& region) {
    define(region.parameters);
    for (const Node& node : region.nodes) check(node);
    use(region.results);
    hide(region.parameters);
    for (const Node& node : region.nodes) hide(node.results);
  }

 private:
  enum class Visibility : uint8_t { undefined, visible, hidden };

  void check(const Node& node) {
    use(node.operands);
    for (const Region& region : node.regions) check(region);
    define(node.results);
    const std::string_view name = info(node.op).name;
    if (info(node.op).kind != OpKind::control && !node.regions.empty()) fail(fmt::format("{} has regions", name));

    Types types;
    try {
      types = result_types(graph_, node, node.operands.empty() ? nullptr : constants_[index_of(node.operands[0])]);
    } catch (const Error& error) {
      fail(error.what());
    }
    if (types.size() != node.results.size()) fail(fmt::format("{} has {} results", name, node.results.size()));
    for (size_t i = 0; i < types.size(); ++i) {
      const Value result = node.results[i];
      if (graph_.type(result) == types[i]) continue;
      fail(fmt::format("%{} is {}, but {} gives {}", index_of(result), graph_.type(result), name, types[i]));
    }
    if (node.op == Op::constant) constants_[index_of(node.result())] = &node.get<Literal>().array;
  }

  void require(Value value, Visibility wanted, std::string_view otherwise) const {
    if (index_of(value) >= visibility_.size()) fail(fmt::format("%{} has no type", static_cast<int>(value)));
    if (visibility_[index_of(value)] != wanted) fail(fmt::format("%{} {}", index_of(value), otherwise));
  }

  void define(ValueSpan values) {
    for (const Value value : values) {
      require(value, Visibility::undefined, "is defined twice");
      visibility_[index_of(value)] = Visibility::visible;
    }
  }

  void use(ValueSpan values) const {
    for (const Value value : values) require(value, Visibility::visible, "is used where it is not visible");
  }

  void hide(ValueSpan values) {
    for (const Value value : values) visibility_[index_of(value)] = Visibility::hidden;
  }

  [[noreturn]] void fail(std::string_view problem) const {
    internal_error(fmt::format("graph '{}' is malformed: {}", graph_.name, problem));
  }

  const Graph& graph_;
  std::vector<Visibility> visibility_;
  std::vector<const Array*> constants_;
};

}  // namespace

void verify(const Graph& graph) { Verifier(graph).check(graph.body); }

}  // namespace gyre::rt
