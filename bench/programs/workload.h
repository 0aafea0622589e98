// The benchmark programs, with their inputs. They are written as a user would write them: nothing is hand-scheduled.
#pragma once

#include <gyre/gyre.h>

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace bench {

using Tensors = std::vector<gyre::Tensor>;
using Program = std::function<gyre::Tensor(const Tensors&)>;

// Seeded inputs. Each call takes the next seed.
class Random {
 public:
  gyre::Tensor normal(const gyre::Shape& shape, double scale = 1, gyre::DType dtype = gyre::f32);
  gyre::Tensor uniform(const gyre::Shape& shape, double low, double high, gyre::DType dtype = gyre::f32);
  gyre::Tensor integers(const gyre::Shape& shape, int low, int high);                   // i32, below `high`
  gyre::Tensor distributions(const gyre::Shape& shape, gyre::DType dtype = gyre::f32);  // the last axis sums to 1

 private:
  int seed_ = 0;
};

struct Workload {
  // "core" and "varied" have twins in the rival systems. "spellings" are core programs written another way.
  std::string suite;
  std::string name;
  Program program;
  std::function<Tensors(Random&)> make_inputs;

  Tensors inputs() const {
    Random random;
    return make_inputs(random);
  }
};

const std::vector<Workload>& workloads();

// Throws std::invalid_argument for an unknown name.
const Workload& find_workload(std::string_view name);

// A new function, with an empty cache.
inline auto jit_of(const Workload& workload) {
  return gyre::jit([program = workload.program](const Tensors& inputs) { return program(inputs); },
                   {.name = workload.name});
}

// Spreads a list of tensors over a function's parameters.
template <class... Parameters>
Program spread(gyre::Tensor (*function)(Parameters...)) {
  return [function](const Tensors& inputs) {
    return [&]<size_t... I>(std::index_sequence<I...>) {
      return function(inputs.at(I)...);
    }(std::index_sequence_for<Parameters...>{});
  };
}

// The parts of workloads(), a file each.
std::vector<Workload> loop_workloads();
std::vector<Workload> gather_workloads();
std::vector<Workload> sequence_workloads();
std::vector<Workload> solver_workloads();
std::vector<Workload> discrete_workloads();
std::vector<Workload> spelling_workloads();

}  // namespace bench
