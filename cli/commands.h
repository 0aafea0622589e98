// The subcommands of `gyre`. Each prints to standard output, and throws if it fails.
#pragma once

#include <string>
#include <vector>

namespace gyre::cli {

// A model, and what the user has said about its inputs.
struct ModelOptions {
  std::string path;
  std::string archive;              // an .npz file of inputs
  std::vector<std::string> files;   // NAME=FILE
  std::vector<std::string> values;  // NAME=NUMBER
  std::vector<std::string> shapes;  // NAME=2x3
};

struct RunOptions {
  std::string output_dir;
  std::string output_archive;
  bool eager = false;
};

struct ShowOptions {
  bool graph = false;
  bool dot = false;
  bool assembly = false;
  bool explanation = false;
};

// The tolerances are those of ONNX's own test runner.
struct TestOptions {
  std::vector<std::string> folders;
  double rtol = 1e-3;
  double atol = 1e-7;
  bool verbose = false;
};

void run(const ModelOptions& given, const RunOptions& options);
void bench(const ModelOptions& given, bool as_json);
void show(const ModelOptions& given, const ShowOptions& options);
void test(const TestOptions& options);

}  // namespace gyre::cli
