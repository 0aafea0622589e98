// gyre run, gyre bench and gyre show.
#include <absl/strings/ascii.h>
#include <gyre/fmt.h>
#include <gyre/gyre.h>
#include <gyre/npy.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <optional>
#include <set>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/npz.h"
#include "cli/text.h"

namespace gyre::cli {
namespace {

using Tensors = std::vector<Tensor>;

// A name that stays one component of a path, with room for a suffix.
std::string file_stem(std::string name) {
  constexpr size_t longest = 240;
  std::ranges::replace_if(name, [](char c) { return c == '/' || c == '\\' || absl::ascii_iscntrl(c); }, '_');
  if (name.size() <= longest) return name;
  size_t end = longest;
  while (end > 0 && (name[end] & 0xC0) == 0x80) --end;  // not within a UTF-8 character
  return name.substr(0, end);
}

// No two outputs share a file, and a name that needs no change gets none.
std::map<std::string, std::string> file_names(const onnx::NamedTensors& outputs) {
  std::map<std::string, std::string> files;
  std::set<std::string> taken;
  for (const auto& [name, value] : outputs) {
    const std::string stem = file_stem(name);
    std::string free = stem;
    for (int number = 2; free != name && (outputs.contains(free) || !taken.insert(free).second); ++number) {
      free = fmt::format("{}_{}", stem, number);
    }
    files[name] = free;
  }
  return files;
}

std::string summary_of(const Tensor& x) {
  constexpr int64_t most_listed = 8;
  if (x.size() <= most_listed) return to_string(x.rank() > 1 ? flatten(x) : x);
  const Tensor wide = astype(x, f64);
  return fmt::format("min {:.6g}, mean {:.6g}, max {:.6g}", min(wide).item<double>(), mean(wide).item<double>(),
                     max(wide).item<double>());
}

double milliseconds_of(Callback<void()> work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

void print_ports(std::string_view heading, const std::vector<onnx::Port>& ports) {
  fmt::print("{}\n", heading);
  for (const onnx::Port& port : ports) fmt::print("  {}: {}\n", printable(port.name), to_string(port));
}

void print_interface(const onnx::Model& model) {
  print_ports("inputs", model.inputs());
  print_ports("outputs", model.outputs());
  std::vector<onnx::Port> variables;
  for (const Variable& each : model.variables())
    variables.push_back({each.name(), each.spec().dtype, each.spec().shape});
  if (!variables.empty()) print_ports("variables", variables);
  fmt::print("operators (opset {})\n", model.opset());
  for (const auto& [name, count] : model.operators()) fmt::print("  {}: {}\n", name, count);
}

}  // namespace

void run(const ModelOptions& given, const RunOptions& options) {
  const onnx::Model model = onnx::load(given.path);
  std::optional<EagerScope> eager;
  if (options.eager) eager.emplace();
  const onnx::NamedTensors outputs = model(given_inputs(model, given));

  const std::filesystem::path folder = options.output_dir;
  std::error_code error;
  if (!folder.empty()) create_directories(folder, error);
  if (error) throw FileError(fmt::format("cannot make the folder {}: {}", folder.string(), error.message()));
  const auto files = file_names(outputs);
  onnx::NamedTensors arrays;
  for (const auto& [name, x] : outputs) arrays[files.at(name)] = x.dtype() == bf16 ? astype(x, f32) : x;
  if (!options.output_archive.empty()) save_npz(arrays, options.output_archive);
  for (const onnx::Port& port : model.outputs()) {
    const Tensor& x = outputs.at(port.name);
    std::string line = fmt::format("{}: {} {}", port.name, x.spec(), summary_of(x));
    if (!folder.empty()) {
      const std::filesystem::path path = folder / (files.at(port.name) + ".npy");
      save_npy(arrays.at(files.at(port.name)), path);
      line += " -> " + path.string();
    }
    fmt::print("{}\n", printable(line));
  }
}

void bench(const ModelOptions& given, bool as_json) {
  std::optional<onnx::Model> model;
  const double load_ms = milliseconds_of([&] { model = onnx::load(given.path); });
  with_all_inputs(*model, given, [&](const Tensors& inputs) {
    std::optional<decltype(model->concrete(inputs))> function;
    const double compile_ms = milliseconds_of([&] { function = model->concrete(inputs); });
    const double first_call_ms = milliseconds_of([&] { (*function)(inputs); });
    const BenchmarkReport report = detail::benchmark(
        *function, [&](Callback<void(detail::Tree)> show_result) { show_result(detail::Tree((*model)(inputs))); });
    const auto microseconds = [](Timing::Duration time) { return time.count() / 1000; };
    const std::pair<std::string_view, double> figures[] = {{"load_ms", load_ms},
                                                           {"compile_ms", compile_ms},
                                                           {"first_call_ms", first_call_ms},
                                                           {"compiled_us", microseconds(report.compiled.median)},
                                                           {"compiled_min_us", microseconds(report.compiled.minimum)},
                                                           {"eager_us", microseconds(report.eager.median)},
                                                           {"max_abs_difference", report.max_abs_difference}};
    if (as_json) {
      fmt::print("{{");
      for (const auto& [name, value] : figures) {
        fmt::print("\"{}\": {}, ", name, std::isfinite(value) ? fmt::format("{:.6g}", value) : "null");
      }
      return fmt::print("\"native\": {}}}\n", function->is_native());
    }
    for (size_t i = 0; i < inputs.size(); ++i)
      fmt::print("{}: {}\n", printable(model->inputs()[i].name), inputs[i].spec());
    for (const auto& [name, value] : figures) fmt::print("{:<20}{:>12.5g}\n", name, value);
    fmt::print("{:<20}{:>12}\n", "native", function->is_native());
  });
}

void show(const ModelOptions& given, const ShowOptions& options) {
  const onnx::Model model = onnx::load(given.path);
  if (!options.graph && !options.dot && !options.assembly && !options.explanation) return print_interface(model);
  with_all_inputs(model, given, [&](const Tensors& inputs) {
    const auto function = model.concrete(inputs);
    if (options.graph) fmt::print("{}", function.graph().to_string());
    if (options.dot) fmt::print("{}", function.graph().to_dot());
    if (options.assembly) fmt::print("{}", function.assembly());
    if (options.explanation) fmt::print("{}", function.explain());
  });
}

}  // namespace gyre::cli
