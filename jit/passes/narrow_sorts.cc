#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cstdlib>

#include "jit/passes/passes.h"
#include "jit/passes/rewriter.h"
#include "jit/report/remarks.h"

namespace gyre::compiler {
namespace {

class SortNarrower final : public Rewriter {
 public:
  SortNarrower(const rt::Graph& graph, const CompileOptions& options)
      : Rewriter(graph), options_(options), uses_(use_counts(graph)) {}

 private:
  // All that is read of a sort.
  struct Part {
    const Node* sort;
    int depth;  // of its region, which the work must not leave
    Box box;
  };

  Values rewrite(const Node& node) override {
    const auto* sorting = std::get_if<rt::Sorting>(&node.attributes);
    if (sorting != nullptr && sorting->count == any_dim && !sorting->partitions) {
      parts_[node.result()] = {&node, builder.depth(), whole_box(source.shape(node.result()))};
    }
    const auto found = node.op == Op::slice ? parts_.find(node.operands[0]) : parts_.end();
    if (found == parts_.end() || uses_[found->first] != 1 || found->second.depth != builder.depth()) return copy(node);

    Part part = found->second;
    for (size_t axis = 0; axis < part.box.size(); ++axis) {
      const rt::Run outer = part.box[axis], inner = node.get<rt::Window>().ranges[axis].resolve(outer.count);
      part.box[axis] = {outer.start + inner.start * outer.step, inner.count, outer.step * inner.step};
    }
    parts_[node.result()] = part;
    rt::Run& ranks = part.box.back();
    const int64_t reach = (ranks.count - 1) * ranks.step, first = ranks.start + std::min<int64_t>(reach, 0);
    rt::Sorting narrowed = part.sort->get<rt::Sorting>();
    narrowed.count = std::abs(reach) + 1;
    if (ranks.count == 0 || 2 * narrowed.count > source.shape(part.sort->result())[-1]) return copy(node);
    remark(options_, *part.sort, "finds only the {} ranks that are read, in linear time", narrowed.count);
    ranks.start -= first;
    return {slice(add(Op::sort, {mapped(part.sort->operands[0]), integer(first, i64)}, narrowed), part.box)};
  }

  const CompileOptions& options_;
  ValueMap<int> uses_;
  absl::flat_hash_map<Value, Part> parts_;
};

}  // namespace

rt::Graph narrow_sorts(rt::Graph graph, const CompileOptions& options) {
  if (!options.enables(Optimization::simplify) || !contains(graph.body, Op::sort)) return graph;
  return SortNarrower(graph, options).run();
}

}  // namespace gyre::compiler
