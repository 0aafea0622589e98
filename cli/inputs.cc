#include "cli/inputs.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <gyre/fmt.h>
#include <gyre/gyre.h>
#include <gyre/npy.h>

#include <algorithm>
#include <map>

#include "cli/npz.h"

namespace gyre::cli {
namespace {

using onnx::Port;
using Assignments = std::map<std::string, std::string>;

// Either side of NAME=TEXT may hold a '=', so the longest input name that fits decides.
Assignments parse_assignments(const onnx::Model& model, std::string_view flag, const std::vector<std::string>& list) {
  Assignments assignments;
  for (const std::string& each : list) {
    size_t cut = each.find('=');
    if (cut == std::string::npos) throw ValueError(fmt::format("{} {} lacks the input's name and '='", flag, each));
    for (const Port& port : model.inputs()) {
      if (each.starts_with(port.name + "=")) cut = std::max(cut, port.name.size());
    }
    if (!assignments.emplace(each.substr(0, cut), each.substr(cut + 1)).second) {
      throw ValueError(fmt::format("{} names '{}' twice", flag, each.substr(0, cut)));
    }
  }
  return assignments;
}

const Port& port_named(const onnx::Model& model, const std::string& name) {
  const auto found = std::ranges::find(model.inputs(), name, &Port::name);
  if (found != model.inputs().end()) return *found;
  const auto add_name = [](std::string* out, const Port& port) { *out += "'" + port.name + "'"; };
  throw ValueError(fmt::format("the model needs no input '{}'; it needs {}", name,
                               model.inputs().empty() ? "none" : absl::StrJoin(model.inputs(), ", ", add_name)));
}

Shape parse_shape(const std::string& text) {
  Shape shape;
  if (text.empty()) return shape;
  for (const auto part : absl::StrSplit(text, absl::ByAnyChar("xX,"))) {
    int64_t size = 0;
    if (!absl::SimpleAtoi(part, &size) || size < 0) {
      throw ValueError(fmt::format("'{}' is not a shape such as 1x576", text));
    }
    shape.push_back(size);
  }
  return shape;
}

Tensor parse_number(const std::string& text, const Port& port) {
  const DType dtype = *port.dtype;
  double real = 0;
  int64_t integer = 0;
  bool truth = false;
  if (is_float(dtype) && absl::SimpleAtod(text, &real)) {
    Tensor number = astype(Tensor(real), dtype);
    if (!isinf(astype(number, f64)) || absl::StrContains(absl::AsciiStrToLower(text), "inf")) return number;
  }
  if (dtype == boolean && absl::SimpleAtob(text, &truth)) return truth;
  if (uint64_t word = 0; dtype == u64 && absl::SimpleAtoi(text, &word)) return astype(word, u64);
  if (is_integer(dtype) && dtype != u64 && absl::SimpleAtoi(text, &integer)) {
    Tensor number = astype(Tensor(integer), dtype);
    if (astype(number, i64).item<int64_t>() == integer) return number;
  }
  throw ValueError(fmt::format("input '{}' is {}, which cannot hold '{}'", port.name, to_string(port), text));
}

bool has_extension(const std::filesystem::path& path, std::string_view extension) {
  return absl::AsciiStrToLower(path.extension().string()) == extension;
}

// Of an archive, the array of the input's name, or the only one.
Tensor read_tensor(const std::string& name, const std::filesystem::path& path) {
  if (!has_extension(path, ".npz")) return has_extension(path, ".pb") ? onnx::load_tensor(path) : load_npy(path);
  const std::vector<std::string> names = names_in_npz(path);
  return load_npz(path, names.size() == 1 ? names.front() : name);
}

// numpy.savez calls the arrays that it is given without names arr_0, arr_1 and so on. They are the inputs in order.
onnx::NamedTensors read_archive(const onnx::Model& model, const std::filesystem::path& path) {
  const std::vector<Port>& ports = model.inputs();
  onnx::NamedTensors arrays;
  for (const std::string& name : names_in_npz(path)) {
    size_t position = 0;
    const bool is_unnamed = name.starts_with("arr_") && absl::SimpleAtoi(name.substr(4), &position) &&
                            position < ports.size() && std::ranges::count(ports, name, &Port::name) == 0;
    const std::string& input = is_unnamed ? ports[position].name : name;
    if (!arrays.emplace(input, load_npz(path, name)).second)
      throw ValueError(fmt::format("{} gives input '{}' twice", path.string(), input));
  }
  return arrays;
}

void require_dtype(const Port& port, const Tensor& x) {
  if (x.dtype() == port.dtype) return;
  const DType dtype = *port.dtype;
  const std::string kind = is_float(dtype) ? "float" : to_string(dtype).starts_with('u') ? "uint" : "int";
  const std::string numpy_name = dtype == boolean ? "bool" : kind + std::to_string(8 * size_of(dtype));
  throw DTypeError(fmt::format("input '{}' is {}, but the model takes {}; {}", port.name, x.spec(), to_string(port),
                               dtype == bf16 ? "NumPy has no bf16, so give a .pb file"
                                             : fmt::format("save array.astype('{}') instead", numpy_name)));
}

class Inputs {
 public:
  Inputs(const onnx::Model& model, const ModelOptions& options) {
    if (!options.archive.empty()) given = read_archive(model, options.archive);
    for (const auto& [name, path] : parse_assignments(model, "--input", options.files))
      given[name] = read_tensor(name, path);
    for (const Port& port : model.inputs()) {
      if (!given.contains(port.name)) continue;
      require_dtype(port, given[port.name]);
      shapes_[port.name] = given[port.name].shape();
    }
    for (const auto& [name, text] : parse_assignments(model, "--shape", options.shapes)) {
      if (!shapes_.emplace(port_named(model, name).name, parse_shape(text)).second) refuse_beside_file("--shape", name);
    }
    for (const Port& port : model.inputs()) note_sizes(port);
    for (const auto& [name, text] : parse_assignments(model, "--value", options.values)) {
      const Port& port = port_named(model, name);
      if (!given.emplace(name, broadcast_to(parse_number(text, port), shape_of(port))).second) {
        refuse_beside_file("--value", name);
      }
    }
  }

  // One is a harmless index, count and divisor.
  Tensor make_up(const Port& port, int64_t seed) const {
    const Shape shape = shape_of(port);
    return astype(is_float(*port.dtype) ? random_uniform(shape, seed) : ones(shape, i32), *port.dtype);
  }

  onnx::NamedTensors given;

 private:
  [[noreturn]] static void refuse_beside_file(std::string_view flag, const std::string& name) {
    throw ValueError(fmt::format("input '{}' has both a file and {}", name, flag));
  }

  void note_sizes(const Port& port) {
    const auto shape = shapes_.find(port.name);
    if (shape == shapes_.end() || shape->second.rank() != std::ssize(port.size_names)) return;
    for (int axis = 0; axis < shape->second.rank(); ++axis) {
      if (!port.size_names[axis].empty()) named_sizes_.emplace(port.size_names[axis], shape->second[axis]);
    }
  }

  // A size that may vary is that of another input's axis of the same name, or else 1.
  Shape shape_of(const Port& port) const {
    if (const auto found = shapes_.find(port.name); found != shapes_.end()) return found->second;
    if (!port.shape) throw ValueError(fmt::format("input '{}' may have any shape; give one with --shape", port.name));
    Shape shape = *port.shape;
    for (int axis = 0; axis < shape.rank(); ++axis) {
      const auto named = named_sizes_.find(port.size_names[axis]);
      if (shape[axis] == any_dim) shape[axis] = named == named_sizes_.end() ? 1 : named->second;
    }
    return shape;
  }

  std::map<std::string, Shape> shapes_;
  std::map<std::string, int64_t> named_sizes_;
};

}  // namespace

onnx::NamedTensors given_inputs(const onnx::Model& model, const ModelOptions& options) {
  return Inputs(model, options).given;
}

void with_all_inputs(const onnx::Model& model, const ModelOptions& options,
                     Callback<void(const std::vector<Tensor>&)> use) {
  const Inputs inputs(model, options);
  for (const auto& [name, value] : inputs.given) port_named(model, name);
  std::vector<Tensor> all;
  std::vector<std::string> made_up;
  for (const Port& port : model.inputs()) {
    const auto found = inputs.given.find(port.name);
    all.push_back(found != inputs.given.end() ? found->second : inputs.make_up(port, std::ssize(all)));
    if (found == inputs.given.end()) made_up.push_back(fmt::format("'{}' as {}", port.name, all.back().spec()));
  }
  try {
    use(all);
  } catch (const Cancelled&) {
    throw;
  } catch (const Error& error) {
    if (made_up.empty()) throw;
    throw Error(fmt::format("{}; gyre made up {}, which --input, --value and --shape can change", error.what(),
                            absl::StrJoin(made_up, ", ")));
  }
}

}  // namespace gyre::cli
