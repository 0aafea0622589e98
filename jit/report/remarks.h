// What the compiler decided, in a user's words: the text of explain().
#pragma once

#include <fmt/format.h>

#include <string>
#include <utility>
#include <vector>

#include "jit/target/options.h"
#include "runtime/graph/graph.h"

namespace gyre::compiler {

class Remarks {
 public:
  void add(const rt::Node& about, std::string text);

  // In source order, under a heading for each line and subject. A remark that was made twice is shown once.
  std::string to_string() const;

 private:
  struct Remark {
    std::string file;
    unsigned line;
    std::string subject;
    std::string text;
  };
  std::vector<Remark> remarks_;
};

// What a user would call a node, such as "indexing", and the same with its place: "loop at filter.cc:12".
std::string subject_of(const rt::Node& node);
std::string name_of(const rt::Node& node);
// "once", or on each trip of `loop`, the innermost around the node's work.
std::string how_often(const rt::Node& node, const rt::Node* loop);

// The text continues a sentence about the node, such as "runs in vectors of 8". It costs one test unless explain()
// asked.
template <class... Args>
void remark(const CompileOptions& options, const rt::Node& about, fmt::format_string<Args...> text, Args&&... args) {
  if (options.remarks != nullptr) options.remarks->add(about, fmt::format(text, std::forward<Args>(args)...));
}

}  // namespace gyre::compiler
