// Foresees which updates of slices will work in place with no temporary. The schedule has the last word, so a wrong
// guess costs only time.
#pragma once

#include "jit/analysis/queries.h"
#include "jit/target/options.h"

namespace gyre::compiler {

class BaseSurvey {
 public:
  BaseSurvey(const rt::Graph& graph, const CompileOptions& options);

  // Whether the base has memory that nothing needs afterwards, and the new values read of it only what they replace or
  // what they leave alone.
  bool may_overwrite(const rt::Node& update) const;

 private:
  struct Facts {
    const rt::Node* last_user = nullptr;
    const rt::Region* scope = nullptr;  // the loop's body, or the function's, that may write its memory
  };

  void survey(const rt::Region& region, const rt::Region* scope);
  bool reads_other_elements(const rt::Node& update) const;

  const rt::Graph& graph_;
  ValueMap<const rt::Node*> defined_;
  ValueMap<Facts> facts_;
};

}  // namespace gyre::compiler
