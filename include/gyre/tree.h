// Trees: the arguments, results and loop states that Gyre can take apart. A tree is a Tensor, a host value (a number,
// an enum, a string, a pointer, or a class that is nothing but its bits), or a tuple, pair, optional, variant, map,
// container or plain struct of trees. A plain struct has up to 16 public fields, and no base, array or reference.
// The arguments of a jitted function may hold no pointer but to text or to a function.
#pragma once

#include <gyre/tensor.h>

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <optional>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <variant>

namespace gyre::detail {

// The way from a tree's root to one of its parts.
struct Path {
  enum class Kind : uint8_t { element, field, named };
  const Path* parent;  // null at a child of the root
  Kind kind;
  size_t position;
  std::string_view name = {};
};

// Whatever in a tree is not a tensor.
struct HostValue {
  enum class Kind : uint8_t { length, truth, integer, natural, real, text, opaque };
  Kind kind;
  uint64_t bits = 0;
  std::string_view bytes = {};  // of text and of opaque values
};

class TreeVisitor {
 public:
  virtual void tensor(const Tensor& tensor, const Path* path) = 0;
  virtual void host(const HostValue& value, const Path* path) = 0;

 protected:
  ~TreeVisitor() = default;
};

template <class T, template <class...> class Template>
inline constexpr bool is_instance = false;
template <class... Args, template <class...> class Template>
inline constexpr bool is_instance<Template<Args...>, Template> = true;

template <class T>
inline constexpr bool holds_reference = false;
template <class... Items, template <class...> class Template>
inline constexpr bool holds_reference<Template<Items...>> = (std::is_reference_v<Items> || ...);

// A constant bit_cast refuses a class with a pointer anywhere in it, even a private one.
template <class T>
inline constexpr bool may_refer_to_an_object =
    std::is_class_v<T> || std::is_union_v<T> ? alignof(T) >= alignof(void*) && !requires {
      typename std::bool_constant<(std::bit_cast<T>(std::array<char, sizeof(T)>{}), true)>;
    } : std::is_pointer_v<T> && !std::is_function_v<std::remove_pointer_t<T>>;

struct AnyField {
  template <class T>
  operator T&&() const&&;
};

inline constexpr size_t max_fields = 16;

template <class T, class... Fields>
consteval size_t count_fields() {
  if constexpr (sizeof...(Fields) > max_fields + 1) {
    return 0;
  } else if constexpr (count_fields<T, AnyField, Fields...>() != 0) {
    return count_fields<T, AnyField, Fields...>();
  } else {
    return requires { T{Fields{}...}; } ? sizeof...(Fields) : 0;
  }
}

template <class T, class Visit>
void visit_fields(const T& object, Visit visit) {
  constexpr size_t count = count_fields<T>();
  static_assert(count >= 1 && count <= max_fields, "gyre: a struct in a tree has at most 16 fields; nest some of them");
  // clang-format off
#define GYRE_VISIT_FIELDS(n, ...) if constexpr (count == (n)) { const auto& [__VA_ARGS__] = object; visit(__VA_ARGS__); }
  GYRE_VISIT_FIELDS(1, a)
  GYRE_VISIT_FIELDS(2, a, b)
  GYRE_VISIT_FIELDS(3, a, b, c)
  GYRE_VISIT_FIELDS(4, a, b, c, d)
  GYRE_VISIT_FIELDS(5, a, b, c, d, e)
  GYRE_VISIT_FIELDS(6, a, b, c, d, e, f)
  GYRE_VISIT_FIELDS(7, a, b, c, d, e, f, g)
  GYRE_VISIT_FIELDS(8, a, b, c, d, e, f, g, h)
  GYRE_VISIT_FIELDS(9, a, b, c, d, e, f, g, h, i)
  GYRE_VISIT_FIELDS(10, a, b, c, d, e, f, g, h, i, j)
  GYRE_VISIT_FIELDS(11, a, b, c, d, e, f, g, h, i, j, k)
  GYRE_VISIT_FIELDS(12, a, b, c, d, e, f, g, h, i, j, k, l)
  GYRE_VISIT_FIELDS(13, a, b, c, d, e, f, g, h, i, j, k, l, m)
  GYRE_VISIT_FIELDS(14, a, b, c, d, e, f, g, h, i, j, k, l, m, n)
  GYRE_VISIT_FIELDS(15, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)
  GYRE_VISIT_FIELDS(16, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
#undef GYRE_VISIT_FIELDS
  // clang-format on
}

template <bool IsArgument, class T>
void walk(const T& tree, TreeVisitor& visitor, const Path* path);

template <bool IsArgument, class... Children>
void walk_children([[maybe_unused]] TreeVisitor& visitor, [[maybe_unused]] Path path, const Children&... children) {
  ((walk<IsArgument>(children, visitor, &path), ++path.position), ...);
}

template <bool IsArgument, class T>
void walk_container(const T& container, TreeVisitor& visitor, const Path* parent) {
  using Item = std::iter_value_t<decltype(std::begin(container))>;
  static_assert(!std::is_class_v<Item> || !std::is_trivially_copyable_v<T> || std::is_trivially_copyable_v<Item>,
                "gyre: a tree must own its tensors; pass a vector instead of a span or an initializer_list");
  visitor.host(
      {HostValue::Kind::length, static_cast<uint64_t>(std::distance(std::begin(container), std::end(container)))},
      parent);
  Path path{parent, Path::Kind::element, 0};
  for (const Item& item : container) {
    if constexpr (requires { typename T::mapped_type; }) {
      if constexpr (std::is_convertible_v<typename T::key_type, std::string_view>) {
        path = {parent, Path::Kind::named, path.position, item.first};
      }
      const Path key{&path, Path::Kind::named, 0, "key"};
      walk<IsArgument>(item.first, visitor, &key);
      walk<IsArgument>(item.second, visitor, &path);
    } else {
      walk<IsArgument>(item, visitor, &path);
    }
    ++path.position;
  }
}

template <class T>
HostValue host_value(const T& value) {
  using enum HostValue::Kind;
  if constexpr (std::is_enum_v<T>) {
    return host_value(static_cast<std::underlying_type_t<T>>(value));
  } else if constexpr (std::is_integral_v<T> && sizeof(T) <= 8) {
    return {std::is_same_v<T, bool> ? truth : (std::is_signed_v<T> ? integer : natural), static_cast<uint64_t>(value)};
  } else if constexpr (std::is_same_v<T, float> || std::is_same_v<T, double>) {
    return {real, std::bit_cast<uint64_t>(static_cast<double>(value))};
  } else if constexpr (std::is_empty_v<T> || std::is_null_pointer_v<T>) {
    return {opaque};
  } else if constexpr (std::is_convertible_v<const T&, std::string_view>) {
    if constexpr (std::is_pointer_v<T>) {
      if (value == nullptr) return {opaque};
    }
    return {text, 0, value};
  } else {
    static_assert(std::has_unique_object_representations_v<T> && !std::is_convertible_v<T, const Tensor*>,
                  "gyre: this type cannot be part of a tree; capture it, or pass its contents (see <gyre/tree.h>)");
    return {opaque, 0, {reinterpret_cast<const char*>(&value), sizeof(T)}};  // NOLINT(bugprone-sizeof-expression)
  }
}

template <bool IsArgument, class T>
void walk(const T& tree, TreeVisitor& visitor, const Path* path) {
  if constexpr (std::is_same_v<T, Tensor>) {
    visitor.tensor(tree, path);
  } else if constexpr (std::is_empty_v<T> || std::is_convertible_v<const T&, std::string_view>) {
    visitor.host(host_value(tree), path);
  } else if constexpr (is_instance<T, std::optional>) {
    visitor.host({HostValue::Kind::length, tree.has_value()}, path);
    if (tree) walk_children<IsArgument>(visitor, {path, Path::Kind::element, 0}, *tree);
  } else if constexpr (is_instance<T, std::variant>) {
    visitor.host({HostValue::Kind::natural, tree.index()}, path);
    std::visit(
        [&](const auto& held) { walk_children<IsArgument>(visitor, {path, Path::Kind::element, tree.index()}, held); },
        tree);
  } else if constexpr (is_instance<T, std::tuple> || is_instance<T, std::pair>) {
    static_assert(!holds_reference<T>, "gyre: a tree must own its tensors; use std::tuple instead of std::tie");
    std::apply(
        [&](const auto&... items) { walk_children<IsArgument>(visitor, {path, Path::Kind::element, 0}, items...); },
        tree);
  } else if constexpr (requires { std::begin(tree) != std::end(tree); }) {
    walk_container<IsArgument>(tree, visitor, path);
  } else if constexpr (std::is_aggregate_v<T> && !std::is_union_v<T>) {
    visit_fields(tree, [&](const auto&... fields) {
      walk_children<IsArgument>(visitor, {path, Path::Kind::field, 0}, fields...);
    });
  } else {
    static_assert(!IsArgument || !may_refer_to_an_object<T>,
                  "gyre: the cache cannot see what changes behind a pointer; pass the object itself, by value or by "
                  "const reference. To show that a class holds no pointer, give it a constexpr constructor");
    visitor.host(host_value(tree), path);
  }
}

// A reference to a tree of any type. The library writes only to those that were made from a mutable object.
class Tree {
 public:
  template <class T>
    requires(!std::is_same_v<T, Tree>)
  explicit Tree(const T& object)
      : Tree(object, [](const void* root, TreeVisitor& visitor) {
          walk<false>(*static_cast<const T*>(root), visitor, nullptr);
        }) {}

  // What an optional holds.
  template <class T>
  static Tree inside(const std::optional<T>& holder) {
    return {holder, [](const void* root, TreeVisitor& visitor) {
              walk<false>(**static_cast<const std::optional<T>*>(root), visitor, nullptr);
            }};
  }

  // A call's arguments, which are not copied.
  template <class... Args>
  static Tree of_arguments(const std::tuple<const Args&...>& arguments) {
    return {
        arguments, [](const void* root, TreeVisitor& visitor) {
          std::apply(
              [&](const Args&... args) { walk_children<true>(visitor, {nullptr, Path::Kind::element, 0}, args...); },
              *static_cast<const std::tuple<const Args&...>*>(root));
        }};
  }

  void accept(TreeVisitor& visitor) const { walk_(root_, visitor); }

  // Whether the object, apart from what it has on the heap, has a byte in the word at `address`.
  bool holds(const void* address) const {
    const auto word = reinterpret_cast<uintptr_t>(address), start = reinterpret_cast<uintptr_t>(root_);
    return word < start + bytes_ && start < word + sizeof(word);
  }

 private:
  using Walk = void (*)(const void*, TreeVisitor&);
  template <class T>
  Tree(const T& root, Walk walk) : root_(&root), bytes_(sizeof(T)), walk_(walk) {}

  const void* root_;
  size_t bytes_;
  Walk walk_;
};

// What a body may return in place of nothing.
struct Nothing {};

template <class Fn, class... Args>
auto invoke_or_nothing(Fn& fn, const Args&... args) {
  if constexpr (std::is_void_v<std::invoke_result_t<Fn&, const Args&...>>) {
    std::invoke(fn, args...);
    return Nothing{};
  } else {
    return std::invoke(fn, args...);
  }
}

// Where a tree must be able to change at run time, a bare number is a tensor.
template <class T>
using Lifted = std::conditional_t<Numeric<T>, Tensor, T>;

}  // namespace gyre::detail
