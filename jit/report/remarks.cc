#include "jit/report/remarks.h"

#include <absl/container/btree_map.h>

#include <algorithm>
#include <tuple>

namespace gyre::compiler {

std::string subject_of(const rt::Node& node) {
  const auto named = [](std::string_view kind, const std::string& name) {
    return name.empty() ? std::string(kind) : fmt::format("{} '{}'", kind, name);
  };
  switch (node.op) {
    case rt::Op::while_loop:
      return named("loop", node.get<rt::Loop>().name);
    case rt::Op::switch_case:
      return named("branch", node.get<rt::Label>().text);
    case rt::Op::map:
      return "vmap";
    case rt::Op::check_index:
    case rt::Op::gather:
      return "indexing";
    case rt::Op::check_divisor:
      return "division";
    case rt::Op::scatter:
    case rt::Op::scatter_add:
    case rt::Op::update_slice:
      return "update";
    case rt::Op::assign_variable:
      return "assignment";
    case rt::Op::read_variable:
      return "reading a Variable";
    case rt::Op::assemble:
      return "joining";
    default:
      return std::string(rt::info(node.op).name);
  }
}

std::string name_of(const rt::Node& node) {
  return node.where.is_known() ? fmt::format("{} at {}", subject_of(node), rt::to_string(node.where))
                               : subject_of(node);
}

std::string how_often(const rt::Node& node, const rt::Node* loop) {
  if (loop == nullptr) return "once";
  return loop == &node ? "on each trip" : fmt::format("on each trip of the {}", name_of(*loop));
}

void Remarks::add(const rt::Node& about, std::string text) {
  remarks_.push_back({about.where.file_name(), about.where.line(), subject_of(about), std::move(text)});
}

std::string Remarks::to_string() const {
  absl::btree_map<std::tuple<std::string, unsigned, std::string>, std::vector<std::string_view>> headings;
  for (const auto& [file, line, subject, text] : remarks_) {
    auto& texts = headings[{file, line, subject}];
    if (std::ranges::find(texts, text) == texts.end()) texts.push_back(text);
  }
  std::string report;
  for (const auto& [heading, texts] : headings) {
    const auto& [file, line, subject] = heading;
    report += line == 0 ? fmt::format("{}\n", subject) : fmt::format("{}:{}: {}\n", file, line, subject);
    for (const std::string_view text : texts) report += fmt::format("  {}\n", text);
  }
  return report;
}

}  // namespace gyre::compiler
