// A function as an ONNX model: its ports, its variables and its file.
#include "frontend/bridge.h"
#include "onnx/metadata.h"
#include "onnx/save/regions.h"

namespace gyre::onnx {
namespace {

Names port_names(Writer& out, Names given, std::string_view kind, size_t count) {
  if (!given.empty() && given.size() != count) {
    refuse<ValueError>("save: there are {} names for {} {}s", given.size(), count, kind);
  }
  for (const Name& name : given) {
    if (name.empty() || !out.reserve(name))
      refuse<ValueError>("save: the name {} is empty or used twice", quoted_text(name));
  }
  return given;
}

Document document_of(const ConcreteFunctionBase& function, const SaveOptions& options) {
  const rt::Graph& graph = bridge::graph_of(function);
  const rt::Region& body = graph.body;
  Document document{.graph = {.name = graph.name}, .opset = saved_opset};
  Writer out(document.graph);
  Names inputs = port_names(out, options.input_names, "input", body.parameters.size());
  Names outputs = port_names(out, options.output_names, "output", body.results.size());
  while (inputs.size() < body.parameters.size()) inputs.push_back(out.fresh(fmt::format("input_{}", inputs.size())));
  while (outputs.size() < body.results.size()) outputs.push_back(out.fresh(fmt::format("output_{}", outputs.size())));
  for (size_t i = 0; i < inputs.size(); ++i) out.input(inputs[i], graph.type(body.parameters[i]));

  CellValues cells(graph, out);
  std::vector<SavedVariable> saved;
  for (const Variable& variable : function.variables()) {
    const Name input = out.input(out.fresh(variable.name().empty() ? "variable" : variable.name()), variable.spec());
    document.graph.initializers.push_back({input, variable.value()});
    cells.values[{false, static_cast<int>(saved.size())}] = input;
    saved.push_back({variable.name(), input});
  }
  const Names results = write_body(graph, inputs, cells, out);
  for (size_t i = 0; i < outputs.size(); ++i) out.output(outputs[i], graph.type(body.results[i]), results[i]);
  for (int i = 0; i < std::ssize(saved); ++i) {
    const Name& last = cells.values.at({false, i});
    if (last != saved[i].input)
      out.output(saved[i].output = out.fresh(saved[i].input + "_next"), graph.variables[i], last);
  }
  if (document.graph.outputs.empty()) refuse<Unsupported>("save: ONNX cannot express a function that gives nothing");
  write_metadata(saved, document);
  return document;
}

}  // namespace

void save(const ConcreteFunctionBase& function, const std::filesystem::path& path, const SaveOptions& options) {
  bridge::outside_trace([&] { frontend::replace_file(path, {encode_model(document_of(function, options))}); });
}

}  // namespace gyre::onnx
