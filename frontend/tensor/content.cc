#include "frontend/tensor/content.h"

#include <fmt/format.h>

#include "runtime/faults.h"
#include "runtime/format.h"

namespace gyre::frontend {

Content::Content(Symbol symbol) : bits_(reinterpret_cast<char*>(new Counted{1, std::move(symbol)}) + 1) {
  Symbol& kept = *this->symbol();
  kept.guarded_shape = kept.type.shape.guarded(!kept.type.shape.is_known());
}

Content Content::undefined(std::string reason) { return Content(Symbol{.why_undefined = std::move(reason)}); }

Content Content::untraceable(std::string reason) {
  return Content(Symbol{.why_undefined = std::move(reason), .may_be_defined = true});
}

void Content::drop(void* bits) noexcept {
  if (!is_symbol(bits)) {
    const rt::Array dropped = rt::Array::adopt(header_in(bits));
  } else if (counted_in(bits)->references.fetch_sub(1, std::memory_order_acq_rel) == 1) {
    delete counted_in(bits);
  }
}

bool Content::is_defined() const { return is_concrete() || (bits_ != nullptr && symbol()->why_undefined.empty()); }

const Spec& Content::type(rt::Location where) const {
  if (is_concrete()) return header()->type;
  if (is_defined()) return symbol()->type;
  const std::string_view reason =
      bits_ != nullptr ? std::string_view(symbol()->why_undefined) : "it was never given a value; assign to it first";
  throw TraceError(rt::error_message("undefined tensor", reason, where));
}

std::string made_at(const Content& content) {
  const Symbol* symbol = content.symbol();
  if (symbol == nullptr || !symbol->where.is_known()) return "";
  return fmt::format(", made at {},", rt::to_string(symbol->where));
}

std::string variable_holding(const Content& content) {
  const Symbol* symbol = content.symbol();
  if (symbol == nullptr || !symbol->where.is_known()) return "a variable";
  return fmt::format("the variable that is given the value from {}", rt::to_string(symbol->where));
}

}  // namespace gyre::frontend
