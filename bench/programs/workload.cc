#include "bench/programs/workload.h"

#include <algorithm>
#include <stdexcept>

namespace bench {

using namespace gyre;

namespace {

template <class Distribution>
Tensor draw(Distribution distribution, std::mt19937_64& engine, const Shape& shape) {
  std::vector<typename Distribution::result_type> values(shape.elements());
  for (auto& value : values) value = distribution(engine);
  return tensor(shape, values);
}

}  // namespace

Tensor Random::normal(const Shape& shape, double scale, DType dtype) {
  return astype(draw(std::normal_distribution(0.0, scale), engine_, shape), dtype);
}

Tensor Random::uniform(const Shape& shape, double low, double high, DType dtype) {
  return astype(draw(std::uniform_real_distribution(low, high), engine_, shape), dtype);
}

Tensor Random::integers(const Shape& shape, int low, int high) {
  return draw(std::uniform_int_distribution(low, high - 1), engine_, shape);
}

Tensor Random::distributions(const Shape& shape, DType dtype) {
  const Tensor weights = uniform(shape, 0.01, 1.01, dtype);
  return weights / expand_dims(sum(weights, -1), -1);
}

const std::vector<Workload>& workloads() {
  static const std::vector<Workload> table = [] {
    std::vector<Workload> joined;
    for (const auto& part : {loop_workloads(), gather_workloads(), sequence_workloads(), solver_workloads(),
                             discrete_workloads(), spelling_workloads(), kernel_workloads()}) {
      joined.insert(joined.end(), part.begin(), part.end());
    }
    return joined;
  }();
  return table;
}

const Workload& find_workload(std::string_view name) {
  const auto found = std::ranges::find(workloads(), name, &Workload::name);
  if (found == workloads().end()) throw std::invalid_argument("there is no workload named " + std::string(name));
  return *found;
}

}  // namespace bench
