// A routine of another library is called for each line in turn.
#include <vector>

#include "jit/program/lowering.h"

namespace gyre::compiler {
namespace {

// The words of a call's plan. The routine's own settings follow.
enum PlanWord : uint8_t { function_word, lines_word, operand_length_word, result_length_word, first_setting_word };

int64_t routine_from_code(int64_t plan, int64_t operand, int64_t result) noexcept {
  const auto* words = reinterpret_cast<const int64_t*>(plan);
  const auto run = reinterpret_cast<decltype(rt::Routine::run)>(words[function_word]);
  for (int64_t line = 0; line < words[lines_word]; ++line) {
    run(words + first_setting_word, reinterpret_cast<const double*>(operand) + line * words[operand_length_word],
        reinterpret_cast<double*>(result) + line * words[result_length_word]);
  }
  return 0;
}

}  // namespace

void lower_routine(const Lowering& lowering, const rt::Node& node) {
  kir::Builder& builder = lowering.builder;
  const auto& routine = node.get<rt::Routine>();
  const Shape& shape = lowering.graph.shape(node.operands[0]);
  std::vector<int64_t> words = {reinterpret_cast<int64_t>(routine.run), shape.elements() / shape[-1], shape[-1],
                                routine.length};
  words.insert(words.end(), routine.settings.begin(), routine.settings.end());
  const PlacePtr plan = lowering.emission.constant_memory(rt::Array::copy_of(words.data(), {{std::ssize(words)}, i64}));
  const kir::Value operand = builder.pointer(lowering.emission.address_of(lowering.storage.place_of(node.operands[0])));
  const kir::Value result = builder.pointer(*lowering.storage.put_in_buffer(node.result()).address);
  builder.call(routine_from_code, {builder.pointer(*plan->address), operand, result});
}

}  // namespace gyre::compiler
