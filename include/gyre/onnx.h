// ONNX models. This header belongs to the library gyre-onnx.
#pragma once

#include <gyre/concrete_function.h>
#include <gyre/effects.h>
#include <gyre/error.h>
#include <gyre/export.h>
#include <gyre/function.h>
#include <gyre/tensor.h>

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace gyre::onnx {

/// A model that breaks the rules of ONNX.
struct GYRE_API InvalidModel : Error {
  using Error::Error;
};

/// A model that needs what Gyre lacks, or a function that ONNX cannot express.
struct GYRE_API Unsupported : Error {
  using Error::Error;
};

/// An input or an output, as the model declares it.
struct Port {
  std::string name;                          ///< Any text.
  std::optional<DType> dtype;                ///< Always there for an input.
  std::optional<Shape> shape;                ///< With `any_dim` for a size that may vary. Absent if the rank may.
  std::vector<std::string> size_names = {};  ///< Empty, or a name such as "batch", or "", for each axis.
};

/// The port's type, such as "f32[batch, 3, ?]".
GYRE_API std::string to_string(const Port& port);

/// Tensors by name.
using NamedTensors = std::map<std::string, Tensor>;

/// A loaded model, which behaves as a jitted function does: it is compiled for the shapes that it meets, runs op by op
/// under an `EagerScope`, and inside a trace becomes part of that trace. Copies share the cache and the variables, and
/// any number of threads may call one at once.
class GYRE_API Model {
 public:
  /// The inputs that a call must give. Those that have a default value are left out.
  const std::vector<Port>& inputs() const;
  /// The outputs.
  const std::vector<Port>& outputs() const;
  /// The variables of a function that `save` wrote, starting with the values that they had then.
  const std::vector<Variable>& variables() const;
  /// The version of the operator set.
  int64_t opset() const;
  /// How often each operator occurs, subgraphs included.
  std::map<std::string, int64_t> operators() const;
  /// The counters of its cache.
  FunctionStats stats() const;

  /// Runs it on a tensor for each of `inputs()`, and gives one for each of `outputs()`.
  std::vector<Tensor> operator()(const std::vector<Tensor>& inputs) const;
  /// The same, as `model({x, state})`.
  std::vector<Tensor> operator()(std::initializer_list<Tensor> inputs) const { return (*this)(std::vector(inputs)); }
  /// The same, as `model(x, state)`.
  template <std::convertible_to<Tensor>... Tensors>
  std::vector<Tensor> operator()(const Tensors&... inputs) const {
    return (*this)(std::vector<Tensor>{Tensor(inputs)...});
  }
  /// The same by name, as `model({{"x", x}, {"state", state}})`. This form may also replace default values.
  NamedTensors operator()(const NamedTensors& inputs) const;

  /// Compiles it for inputs like these, without running it. A `placeholder` may stand for an input whose value decides
  /// no shape. The value of one that does is fixed, and a call with another raises CheckError.
  ConcreteFunction<std::vector<Tensor>(std::vector<Tensor>)> concrete(const std::vector<Tensor>& inputs) const;

 private:
  class State;
  friend Model load(const std::filesystem::path& path);
  explicit Model(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

/// Reads a model, which need not be trusted. Throws FileError, InvalidModel, or Unsupported with a list of all that
/// Gyre lacks.
GYRE_API Model load(const std::filesystem::path& path);

/// Reads a serialised TensorProto, such as the `input_0.pb` of a test case.
GYRE_API Tensor load_tensor(const std::filesystem::path& path);

/// Options of `save`.
struct SaveOptions {
  std::vector<std::string> input_names = {};   ///< Empty for "input_0" and so on, or one for each input.
  std::vector<std::string> output_names = {};  ///< Empty for "output_0" and so on, or one for each output.
};

/// Writes the function as a standard model, with its captured tensors and the current values of its variables. The
/// file is replaced atomically. Throws Unsupported for `check`, `print`, captured TensorArrays and calls to LAPACK.
GYRE_API void save(const ConcreteFunctionBase& function, const std::filesystem::path& path,
                   const SaveOptions& options = {});

}  // namespace gyre::onnx
