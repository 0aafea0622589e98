#include "bench/programs/workload.h"

#include <algorithm>
#include <stdexcept>

namespace bench {

using namespace gyre;

Tensor Random::normal(const Shape& shape, double scale, DType dtype) {
  return random_normal(shape, ++seed_, dtype) * scale;
}

Tensor Random::uniform(const Shape& shape, double low, double high, DType dtype) {
  return low + random_uniform(shape, ++seed_, dtype) * (high - low);
}

Tensor Random::integers(const Shape& shape, int low, int high) { return random_integers(shape, ++seed_, low, high); }

Tensor Random::distributions(const Shape& shape, DType dtype) {
  const Tensor weights = uniform(shape, 0.01, 1.01, dtype);
  return weights / sum(weights, -1, /*keep_dims=*/true);
}

const std::vector<Workload>& workloads() {
  static const std::vector<Workload> table = [] {
    std::vector<Workload> joined;
    for (const auto& part : {loop_workloads(), gather_workloads(), sequence_workloads(), solver_workloads(),
                             discrete_workloads(), spelling_workloads()}) {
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
