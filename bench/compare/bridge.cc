// The workloads behind a C interface, for native.py. One workload is selected at a time.
#include <algorithm>
#include <cstdio>
#include <optional>

#include "bench/programs/workload.h"

namespace {

struct Selected {
  const bench::Workload& workload;
  bench::Tensors inputs = workload.inputs();
  decltype(jit_of(workload)) function = jit_of(workload);
  gyre::Tensor result;
};

std::optional<Selected> selected;

// The result has the number -1.
const gyre::Tensor& numbered(int number) { return number < 0 ? selected->result : selected->inputs.at(number); }

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

int workload_count() { return bench::workloads().size(); }
const char* workload_name(int index) { return bench::workloads().at(index).name.c_str(); }
const char* workload_suite(int index) { return bench::workloads().at(index).suite.c_str(); }

// Returns the number of inputs.
int select_workload(const char* name) {
  selected.emplace(Selected{bench::find_workload(name)});
  return selected->inputs.size();
}

int tensor_rank(int number) { return numbered(number).rank(); }
int tensor_dim(int number, int axis) { return numbered(number).shape()[axis]; }
const void* tensor_data(int number) { return numbered(number).raw_data(); }

// NumPy's character for the dtype.
int tensor_type(int number) {
  const gyre::DType dtype = numbered(number).dtype();
  return dtype == gyre::f32 ? 'f' : dtype == gyre::f64 ? 'd' : dtype == gyre::i32 ? 'i' : dtype == gyre::i64 ? 'q' : 0;
}

int is_native() { return selected->function.concrete(selected->inputs).is_native(); }

// Returns whether it succeeded.
int call_workload() try {
  selected->result = gyre::Tensor();
  selected->result = selected->function(selected->inputs);
  return 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 0;
}

}  // extern "C"
#pragma GCC visibility pop
