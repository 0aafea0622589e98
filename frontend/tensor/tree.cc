#include "frontend/tensor/tree.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "frontend/tensor/content.h"
#include "runtime/faults.h"
#include "runtime/format.h"
#include "runtime/graph/type_rules.h"
#include "runtime/log.h"

namespace gyre::frontend {
namespace {

using detail::HostValue;
using detail::Path;

template <class OnTensor, class OnHost>
void visit_parts(Tree tree, OnTensor on_tensor, OnHost on_host) {
  struct Visitor final : detail::TreeVisitor {
    Visitor(OnTensor& tensor, OnHost& host) : on_tensor(tensor), on_host(host) {}
    void tensor(const Tensor& tensor, const Path* path) override { on_tensor(tensor, path); }
    void host(const HostValue& value, const Path* path) override { on_host(value, path); }
    OnTensor& on_tensor;
    OnHost& on_host;
  } visitor(on_tensor, on_host);
  tree.accept(visitor);
}

constexpr auto skip_part = [](const auto&, const Path*) {};

std::string path_text(std::string_view root, const Path* path) {
  if (path == nullptr) return std::string(root);
  const std::string parent = path_text(root, path->parent);
  if (path->kind == Path::Kind::named) return fmt::format("{}.{}", parent, path->name);
  if (path->kind == Path::Kind::field) return fmt::format("{}.field{}", parent, path->position);
  return fmt::format("{}[{}]", parent, path->position);
}

std::string host_text(const HostValue& value) {
  const absl::string_view bytes(value.bytes.data(), value.bytes.size());
  switch (value.kind) {
    case HostValue::Kind::length:
      return fmt::format("length {}", value.bits);
    case HostValue::Kind::truth:
      return value.bits != 0 ? "true" : "false";
    case HostValue::Kind::integer:
      return fmt::format("{}", static_cast<int64_t>(value.bits));
    case HostValue::Kind::natural:
      return fmt::format("{}", value.bits);
    case HostValue::Kind::real:
      return fmt::format("{:#}", std::bit_cast<double>(value.bits));
    case HostValue::Kind::text:
      return fmt::format("\"{}\"", absl::Utf8SafeCEscape(bytes));
    case HostValue::Kind::opaque:
      break;
  }
  return fmt::format("bytes <{}>", absl::BytesToHexString(bytes));
}

}  // namespace

void append(Key& key, const HostValue& value) {
  if (value.kind < HostValue::Kind::text) {
    key.push_back(value.bits);
    return;
  }
  key.push_back(value.bytes.size() << 1 | (value.kind == HostValue::Kind::text ? 1U : 0U));
  if (value.bytes.empty()) return;
  const size_t first = key.size();
  key.resize(first + (value.bytes.size() + sizeof(uint64_t) - 1) / sizeof(uint64_t));
  std::memcpy(&key[first], value.bytes.data(), value.bytes.size());
}

Key structure_of(Tree tree) {
  Key key;
  visit_parts(tree, skip_part, [&](const HostValue& value, const Path*) { append(key, value); });
  return key;
}

Leaves leaves_of(Tree tree) {
  Leaves leaves;
  visit_parts(
      tree, [&](const Tensor& tensor, const Path*) { leaves.push_back(const_cast<Tensor*>(&tensor)); }, skip_part);
  return leaves;
}

Tensors tensors_of(Tree tree) {
  const Leaves leaves = leaves_of(tree);
  Tensors tensors;
  tensors.reserve(leaves.size());
  for (const Tensor* leaf : leaves) tensors.push_back(*leaf);
  return tensors;
}

void refill(Tree tree, absl::Span<const Tensor> tensors) {
  const Leaves leaves = leaves_of(tree);
  rt::ensure(leaves.size() == tensors.size(), "a tree is refilled with as many tensors as it has");
  for (size_t i = 0; i < leaves.size(); ++i) *leaves[i] = tensors[i];
}

Outline outline_of(Tree tree, std::string_view root, rt::Location where) {
  Outline outline;
  const auto on_tensor = [&](const Tensor& tensor, const Path* path) {
    try {
      outline.push_back({path_text(root, path), to_string(detail::Access::get(tensor).type(where)), true});
    } catch (const TraceError& error) {
      throw TraceError(fmt::format("{}: {}", path_text(root, path), error.what()));
    }
  };
  visit_parts(tree, on_tensor, [&](const HostValue& value, const Path* path) {
    outline.push_back({path_text(root, path), host_text(value)});
  });
  return outline;
}

std::string path_of_tensor(const Outline& outline, size_t position) {
  return std::ranges::find_if(outline, [&](const Part& part) { return part.is_tensor && position-- == 0; })->path;
}

std::vector<std::string> differences(const Outline& before, const Outline& after) {
  absl::flat_hash_map<std::string_view, std::string_view> unmatched;
  for (const Part& part : before) unmatched.emplace(part.path, part.text);
  std::vector<std::string> lines;
  for (const Part& part : after) {
    const auto match = unmatched.extract(part.path);
    const std::string_view old = match ? match.mapped() : "absent";
    if (old != part.text) lines.push_back(fmt::format("{}: {}, then {}", part.path, old, part.text));
  }
  for (const Part& part : before) {
    if (unmatched.contains(part.path)) lines.push_back(fmt::format("{}: {}, then absent", part.path, part.text));
  }
  return lines;
}

bool Mismatches::fits(const Spec& expected, const Spec& got) {
  return expected.dtype == got.dtype && rt::compatible(expected.shape, got.shape);
}

void Mismatches::add(const Spec& expected, const Spec& got, const std::string& what) {
  lines_.push_back(fmt::format("{}: {}, then {}", what, expected, got));
  has_shape_ |= expected.dtype == got.dtype || !rt::compatible(expected.shape, got.shape);
}

void Mismatches::raise(std::string_view construct, std::string_view problem, std::string_view remedy,
                       rt::Location where) const {
  if (lines_.empty()) return;
  const std::string message =
      rt::error_message(construct, fmt::format("{}: {}. {}", problem, absl::StrJoin(lines_, "; "), remedy), where);
  if (has_shape_) throw ShapeError(message);
  throw DTypeError(message);
}

Mold::Mold(Tree tree, const Wording& wording)
    : wording_(wording), structure_(structure_of(tree)), outline_(outline_of(tree, wording.root, wording.where)) {
  for (const Tensor* leaf : leaves_of(tree)) types_.push_back(leaf->spec());
}

void Mold::loosen(size_t position, const Shape& invariant) {
  if (!rt::compatible(invariant, types_[position].shape)) {
    throw ShapeError(rt::error_message(wording_.construct,
                                       fmt::format("{} starts as {}, which its shape invariant {} does not allow",
                                                   path_of_tensor(outline_, position), types_[position], invariant),
                                       wording_.where));
  }
  types_[position].shape = invariant;
}

void Mold::check(Tree tree) const {
  if (structure_of(tree) != structure_) {
    const std::string lines = absl::StrJoin(differences(outline_, outline_of(tree, wording_.root)), "; ");
    throw ValueError(rt::error_message(
        wording_.construct,
        fmt::format("{}: {}. Only tensors can differ at run time: keep lengths and C++ values the same, or make them "
                    "tensors",
                    wording_.problem, lines),
        wording_.where));
  }
  const Leaves leaves = leaves_of(tree);
  Mismatches mismatches;
  for (size_t i = 0; i < leaves.size(); ++i) {
    mismatches.compare(types_[i], detail::Access::get(*leaves[i]).type(wording_.where),
                       [&] { return path_of_tensor(outline_, i); });
  }
  mismatches.raise(wording_.construct, wording_.problem, wording_.remedy, wording_.where);
}

}  // namespace gyre::frontend
