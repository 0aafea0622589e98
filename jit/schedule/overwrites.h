// Whether a kernel can write an update straight into its base, though it also reads that base.
#pragma once

#include <optional>

#include "jit/analysis/index_facts.h"
#include "jit/schedule/schedule.h"

namespace gyre::compiler {

class Overwrites {
 public:
  Overwrites(const rt::Graph& graph, const Schedule& schedule) : graph_(graph), schedule_(schedule) {}

  // Whether each position of the kernel writes an element of its own, and reads the base only at that element or
  // outside the whole window. A variable's kernel must also be unable to fail.
  bool is_safe(const rt::Node& update, const Domain& domain, absl::Span<const Statement> statements,
               const rt::Region& where);

 private:
  const rt::Graph& graph_;
  const Schedule& schedule_;
  std::optional<IndexFacts> facts_;  // found when first wanted
};

}  // namespace gyre::compiler
