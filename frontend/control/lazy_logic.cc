// "And" and "or" that evaluate their second operand only if the first does not decide.
#include <gyre/imperative.h>

#include "frontend/control/scalars.h"

namespace gyre {
namespace frontend {
namespace {

Tensor short_circuit(std::string_view construct, const Operand& first, Callback<Tensor()> second, bool deciding) {
  const auto decided = [&] { return Tensor(deciding); };
  const auto undecided = [&] { return as_predicate(construct, {second(), first.where()}); };
  const Tensor known = as_predicate(construct, first);
  return deciding ? cond({known, first.where()}, decided, undecided) : cond({known, first.where()}, undecided, decided);
}

}  // namespace
}  // namespace frontend

Tensor and_then(const Operand& first, Callback<Tensor()> second) {
  return frontend::short_circuit("and_then", first, second, false);
}

Tensor or_else(const Operand& first, Callback<Tensor()> second) {
  return frontend::short_circuit("or_else", first, second, true);
}

}  // namespace gyre
