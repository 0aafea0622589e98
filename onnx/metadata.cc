#include "onnx/metadata.h"

namespace gyre::onnx {
namespace {

constexpr const char* format_key = "gyre.format";
constexpr const char* format_version = "1";

std::string variable_key(size_t number, std::string_view field) {
  return fmt::format("gyre.variable.{}.{}", number, field);
}

}  // namespace

void write_metadata(const std::vector<SavedVariable>& variables, Document& document) {
  document.metadata[format_key] = format_version;
  for (size_t i = 0; i < variables.size(); ++i) {
    document.metadata[variable_key(i, "name")] = variables[i].name;
    document.metadata[variable_key(i, "input")] = variables[i].input;
    if (!variables[i].output.empty()) document.metadata[variable_key(i, "output")] = variables[i].output;
  }
}

std::vector<SavedVariable> read_metadata(const Document& document) {
  const auto& metadata = document.metadata;
  if (!metadata.contains(format_key)) return {};
  if (metadata.at(format_key) != format_version) {
    refuse<Unsupported>("it was saved in format {}, and this version of Gyre reads format {}; upgrade Gyre",
                        quoted_text(metadata.at(format_key)), format_version);
  }
  std::vector<SavedVariable> variables;
  const auto field = [&](std::string_view name) {
    const auto found = metadata.find(variable_key(variables.size(), name));
    return found == metadata.end() ? "" : found->second;
  };
  while (!field("input").empty()) variables.push_back({field("name"), field("input"), field("output")});
  return variables;
}

}  // namespace gyre::onnx
