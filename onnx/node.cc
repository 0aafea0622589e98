#include <algorithm>

#include "onnx/document.h"
#include "onnx/operators.h"

namespace gyre::onnx {

std::string_view Node::choice(std::string_view attribute, Choices names) const {
  if (!has(attribute)) return *names.begin();
  const auto* found = std::ranges::find(names, get<std::string>(attribute));
  if (found == names.end()) refuse("it has the unknown {} {}", attribute, quoted_text(get<std::string>(attribute)));
  return *found;
}

std::string_view Node::numbered_choice(std::string_view attribute, int64_t otherwise, Choices names) const {
  const auto number = get<int64_t>(attribute, otherwise);
  if (number < 0 || number >= std::ssize(names)) refuse("it has the unknown {} {}", attribute, number);
  return names.begin()[number];
}

std::string describe(const Node& node) {
  const std::string op = find_operator(node.op) != nullptr ? node.op : quoted_text(node.op);
  if (node.name.empty() && !node.outputs.empty())
    return fmt::format("the {} node that gives {}", op, quoted_text(node.outputs[0]));
  return fmt::format("{} node {}", op, quoted_text(node.name));
}

}  // namespace gyre::onnx
