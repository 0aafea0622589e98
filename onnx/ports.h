// What a model takes and gives: how a call's arguments, its results and the saved variables meet the graph's own ports.
#pragma once

#include <gyre/effects.h>

#include <map>
#include <string>
#include <vector>

#include "onnx/document.h"
#include "onnx/value.h"

namespace gyre::onnx {

// The graph's inputs whose defaults a call replaces. Its arguments for them follow the required ones.
using Replaced = std::vector<size_t>;

class Ports {
 public:
  // The document is linked, and must outlive this.
  explicit Ports(const Document& document);

  Tensors in_order(const NamedTensors& named, Replaced& replaced) const;
  const Port& input_for(size_t argument, const Replaced& replaced) const;
  // Throws unless the arguments fit the model of this name.
  void check(const std::string& model, const Tensors& arguments, const Replaced& replaced) const;
  // Evaluates the graph, assigns the variables, and gives the other outputs.
  Tensors run(const Values& arguments, const Replaced& replaced) const;

  std::vector<Port> inputs;  // the required ones
  std::vector<Port> outputs;
  std::vector<Variable> variables;

 private:
  size_t position_of(size_t argument, const Replaced& replaced) const;

  const Document& document_;
  std::vector<size_t> required_;            // positions among the graph's inputs
  std::vector<size_t> variable_inputs_;     // likewise
  std::map<std::string, size_t> optional_;  // likewise, by name
  std::map<std::string, size_t> assigned_;  // from an output to the variable that it is the new value of
};

}  // namespace gyre::onnx
