#include "profile/part.h"

#include <algorithm>

#include "machine/spaces.h"
#include "numeric/kernels.h"

namespace pypto::profile {
namespace {

template <class Owner>
struct Field {
  std::string_view name;
  double Owner::* member;
};

#define PYPTO_LIST_FIGURE(name) {#name, &Part::name},
constexpr Field<Part> kFigures[] = {PYPTO_PART_FIGURES(PYPTO_LIST_FIGURE)};
#undef PYPTO_LIST_FIGURE

constexpr Field<Timing> kColumns[] = {{"latency", &Timing::latency},
                                      {"to_use", &Timing::to_use},
                                      {"interval", &Timing::interval},
                                      {"setup", &Timing::setup},
                                      {"per_vector", &Timing::per_vector},
                                      {"per_row", &Timing::per_row},
                                      {"bytes_per_cycle", &Timing::bytes_per_cycle},
                                      {"flops", &Timing::flops}};

constexpr std::string_view kTables = "scalar tile register thread path";
constexpr std::string_view kUnits = "none arithmetic single load store dispatch fence";
constexpr std::string_view kFlows =
    "Opaque Lanewise Copy Rearrange RowReduce ColumnReduce RowExpand ColumnExpand Product Mixing";

// These keep the models' loops short and their sums finite, whatever a file says.
constexpr double kLargestFigure = 1e6;
constexpr double kLargestColumn = 4096;
constexpr double kLargestRegisterFigure = 256;

[[noreturn]] void refuse(Text message) { throw std::invalid_argument(cat(message)); }

size_t position(std::string_view name, std::span<const std::string_view> names, std::string_view what) {
  const auto found = std::ranges::find(names, name);
  if (found != names.end()) return found - names.begin();
  const std::string_view near = closest(name, names);
  refuse({"there is no ", what, " `", name, "`", near.empty() ? "" : cat({"; did you mean `", near, "`?"})});
}

template <class Owner>
void set_fields(Owner& owner, std::span<const Field<Owner>> fields,
                const std::map<std::string, double>& values, std::string_view what, double largest) {
  std::vector<std::string_view> names;
  for (const Field<Owner>& field : fields) names.push_back(field.name);
  for (const auto& [name, value] : values) {
    owner.*fields[position(name, names, what)].member = value;
    if (!(value >= 0 && value <= largest))
      refuse({"the ", what, " `", name, "` must lie between 0 and ", int64_t(largest), ", not ", value});
  }
}

// Rates, sizes and counts are divided by; only delays may be 0.
void check_range(std::string_view name, double value) {
  const bool is_delay =
      name.ends_with("_cycles") || name.ends_with("_latency") || name.ends_with("_miss_factor");
  const bool is_fraction = name.ends_with("_fraction");
  const double least = is_delay || is_fraction ? 0 : 1;
  const double most = is_fraction ? 1 : (name.starts_with("vf_") ? kLargestRegisterFigure : kLargestFigure);
  if (value < least || value > most)
    refuse({"the figure `", name, "` must lie between ", int64_t(least), " and ", int64_t(most), ", not ",
            value});
}

// What tells apart the instructions that share a record: a lane function, or else a mode.
std::string_view function_of(const Instr& instr) {
  if (instr.lanes != nullptr) return instr.lanes->name;
  for (const Value* arg : instr.args) {
    if (arg != nullptr && arg->is(Kind::Enum)) return member_name(*arg->enumeration, arg->integer);
  }
  return instr.op->lanes;
}

std::optional<DType> element_type(const Instr& instr) {
  if (instr.lanes != nullptr) return instr.lanes->dtype;
  for (const auto* values : {&instr.results, &instr.args}) {
    for (const Value* value : *values) {
      if (value != nullptr && (value->is(Kind::Register) || value->is(Kind::Tile))) return value->dtype();
    }
  }
  return std::nullopt;
}

// A conversion counts as integer work if either side is one.
bool has_integers(const Instr& instr) {
  const auto is_integers = [](const Value* value) {
    return value != nullptr && value->is(Kind::Register) && is_integer(value->dtype());
  };
  if (instr.lanes != nullptr) return is_integer(instr.lanes->dtype);
  return std::ranges::any_of(instr.args, is_integers) || std::ranges::any_of(instr.results, is_integers);
}

}  // namespace

Part::Part(const std::map<std::string, double>& figures, const std::vector<RowText>& rows) {
  set_fields<Part>(*this, kFigures, figures, "figure", kLargestFigure);
  for (const auto& [name, member] : kFigures) {
    if (!figures.contains(std::string(name))) refuse({"the figure `", name, "` is missing"});
    check_range(name, this->*member);
  }
  for (const RowText& row : rows) add(row);
  for (size_t table = 0; table < tables_.size(); ++table) {
    if (!tables_[table].contains("*"))
      refuse({"the table `", words(kTables)[table], "` needs a row that matches \"*\""});
  }
  for (size_t from = 0; from < kSpaceCount; ++from) {
    for (size_t to = 0; to < kSpaceCount; ++to) {
      const Timing* found = find(Table::Path, path_name(MemorySpace(from), MemorySpace(to)));
      paths_[from][to] = found != nullptr ? found : find(Table::Path, "*");
    }
  }
}

void Part::add(const RowText& row) {
  const size_t table = position(row.table, words(kTables), "table");
  Timing timing{row.name, static_cast<Unit>(position(row.unit, words(kUnits), "unit"))};
  set_fields<Timing>(timing, kColumns, row.columns, cat({"`", row.name, "` column"}), kLargestColumn);
  if (static_cast<Table>(table) == Table::Path && timing.bytes_per_cycle < 1)
    refuse({"the path `", row.name, "` needs a `bytes_per_cycle` of at least 1"});
  for (const std::string& pattern : row.patterns) tables_[table][pattern] = timing;
}

const Timing* Part::find(Table table, const std::string& pattern) const {
  const auto& rows = tables_[static_cast<size_t>(table)];
  const auto found = rows.find(pattern);
  return found != rows.end() ? &found->second : nullptr;
}

const Timing& Part::timing(Table table, const Instr& instr, std::string_view form) const {
  static const std::vector<std::string_view> kFlowNames = words(kFlows);
  const std::string record(instr.op->spelling());
  const std::string flow = cat({"@", kFlowNames[static_cast<size_t>(instr.op->flow)]});
  const std::string lanes = cat({"/", form.empty() ? function_of(instr) : form});
  const std::optional<DType> dtype = element_type(instr);
  const std::string size = cat({":", dtype ? bits(*dtype) : 0});
  const bool on_integers = has_integers(instr);
  for (const std::string& pattern : {record + lanes, record, flow + lanes, flow, lanes}) {
    if (const Timing* found = find(table, pattern + size)) return *found;
    if (const Timing* found = on_integers ? find(table, pattern + ":int") : nullptr) return *found;
    if (const Timing* found = find(table, pattern)) return *found;
  }
  return *find(table, "*");
}

const Timing& Part::path(MemorySpace from, MemorySpace to) const {
  return *paths_[static_cast<size_t>(from)][static_cast<size_t>(to)];
}

double Part::macs_per_cycle(DType dtype) const {
  switch (bits(dtype)) {
    case 4: return macs_4_bit;
    case 8: return macs_8_bit;
    case 16: return macs_16_bit;
    default: return macs_32_bit;
  }
}

std::string buffer_name(MemorySpace space) {
  return space <= MemorySpace::Acc ? std::string(info(space).buffer) : to_string(space);
}

std::string path_name(MemorySpace from, MemorySpace to) { return buffer_name(from) + ">" + buffer_name(to); }

}  // namespace pypto::profile
