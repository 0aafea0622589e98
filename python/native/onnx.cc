// gyre._onnx, apart from gyre._native so that `import gyre` does not load Protobuf.
#include <gyre/onnx.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <string>
#include <vector>

namespace nb = nanobind;

NB_MODULE(_onnx, module) {
  using namespace gyre;
  using Tensors = std::vector<Tensor>;
  const nb::exception<onnx::InvalidModel> invalid(module, "InvalidModel", PyExc_ValueError);
  const nb::exception<onnx::Unsupported> unsupported(module, "Unsupported", PyExc_NotImplementedError);

  nb::class_<onnx::Port>(module, "Port").def_ro("name", &onnx::Port::name).def("__repr__", [](const onnx::Port& port) {
    return port.name + ": " + onnx::to_string(port);
  });
  nb::class_<onnx::Model>(module, "Model")
      .def("inputs", &onnx::Model::inputs, nb::rv_policy::copy)
      .def("outputs", &onnx::Model::outputs, nb::rv_policy::copy)
      .def(
          "run", [](const onnx::Model& model, const onnx::NamedTensors& inputs) { return model(inputs); },
          nb::call_guard<nb::gil_scoped_release>());
  module.def("load", onnx::load, nb::call_guard<nb::gil_scoped_release>());
  module.def("save", [](const ConcreteFunction<Tensors(Tensors)>& program, const std::filesystem::path& path,
                        const std::vector<std::string>& input_names, const std::vector<std::string>& output_names) {
    onnx::save(program, path, {input_names, output_names});
  });
}
