#include "ir/op.h"

#include <unordered_map>

#include "support/errors.h"

namespace pypto {
namespace {

struct Table {
  std::vector<const OpFamily*> families;
  std::unordered_map<std::string_view, const OpDef*> by_name;
};

Table& table() {
  static Table instance;
  return instance;
}

}  // namespace

OpFamily::OpFamily(std::string_view page, std::string_view title, std::span<const OpDef> ops)
    : page(page), title(title), ops(ops) {
  table().families.push_back(this);
  for (const OpDef& op : ops) {
    for (const std::string_view name : words(op.name)) {
      ensure(table().by_name.emplace(name, &op).second, {"two operations are named ", name});
    }
  }
}

const std::vector<const OpFamily*>& op_families() { return table().families; }

const OpDef* find_op(std::string_view name) {
  const auto found = table().by_name.find(name);
  return found == table().by_name.end() ? nullptr : found->second;
}

const OpDef& required_op(std::string_view name) {
  const OpDef* op = find_op(name);
  if (op == nullptr) internal_error({"no operation is named ", name});
  return *op;
}

std::string to_string(const OpDef& op) {
  const bool bare = op.has(Trait::Internal) || op.name.starts_with("vf.");
  return cat({bare ? "" : "pl.", op.spelling()});
}

}  // namespace pypto
