// What Gyre adds to a model that it saves.
//
// A variable is an input whose default value is the one that it had. If the function assigns it, its new value is an
// output. The metadata says which these are:
//
//   gyre.format             1
//   gyre.variable.N.name    the variable's own name, which may be empty
//   gyre.variable.N.input
//   gyre.variable.N.output  absent if it is only read
#pragma once

#include <string>
#include <vector>

#include "onnx/document.h"

namespace gyre::onnx {

struct SavedVariable {
  std::string name;
  std::string input;
  std::string output;  // or empty
};

void write_metadata(const std::vector<SavedVariable>& variables, Document& document);
std::vector<SavedVariable> read_metadata(const Document& document);

}  // namespace gyre::onnx
