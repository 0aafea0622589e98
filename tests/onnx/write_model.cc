// Usage: write_model GRAPH EXTRA > model.onnx. Makes the models of the tests that are written in Python.
#include <iostream>

#include "tests/onnx/text_model.h"

int main(int argc, char** argv) {
  if (argc != 3) return 1;
  std::cout << gyre::test::serialise_model(argv[1], 18, argv[2]);
}
