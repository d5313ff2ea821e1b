#include "recording/history/tree.h"

#include <deque>

#include "recording/numbers.h"

namespace pypto::recording {
namespace {

using Role = Meaning::Role;
using Form = Rule::Form;
using enum Origin::Kind;

constexpr int kMostNodes = 48;
constexpr int kMostVisits = 256;
constexpr size_t kMostChildren = 4;
constexpr int64_t kMostUnfolded = 8;
constexpr int64_t kMostTerms = 1 << 20;

// One or two factors.
struct FoldTerm {
  double value() const { return first.value.value_or(0) * (second ? second->value.value_or(0) : 1); }

  Operand first;
  std::optional<Operand> second;
};

// Gathers the terms of a sum, a product or an extreme, through all the steps that it was made in.
class Fold {
 public:
  Fold(const Origins& origins, const Origin& root) : origins_(origins), root_(root), join_(join_of(root)) {
    if (join_ == nullptr) return;
    open(root);
    while (!pending_.empty() && count < kMostTerms) {
      const Operand operand = pending_.back();
      pending_.pop_back();
      const Origin origin = origins.of(operand);
      if (is_part(origin)) open(origin);
      else if (!is_start(origin)) take({operand});
    }
  }

  // A few terms that one expression joins are better shown as they are.
  bool is_worthwhile() const { return count > kMostUnfolded || (count > 3 && has_loop_) || is_reduction_; }
  std::string text() const {
    const char* noun =
        join_->role == Role::Multiplies ? "product" : (join_->one(0, 1, 0) == 1 ? "maximum" : "minimum");
    return cat({"the ", join_->role == Role::Adds ? "sum" : noun, " of ",
                pending_.empty() ? "" : "more than ", count, count == 1 ? " term" : " terms"});
  }
  const char* role() const { return join_->role == Role::Chooses ? "which is" : "the largest"; }

  int64_t count = 0;
  std::optional<FoldTerm> chosen;

 private:
  static const Meaning* join_of(const Origin& origin) {
    if (origin.rule == nullptr || origin.rule->is_opaque) return nullptr;
    if (origin.rule->form == Form::Product) return &meaning_of("add");
    const Meaning* meaning = origin.meaning();
    const bool joins =
        meaning != nullptr &&
        (meaning->role == Role::Adds || meaning->role == Role::Multiplies || meaning->role == Role::Chooses);
    return joins ? meaning : nullptr;
  }

  // A step that is used twice is a term twice, and is not opened again.
  bool is_part(const Origin& origin) const {
    const Meaning* own = join_of(origin);
    return own != nullptr && own->role == join_->role &&
           (own->role != Role::Chooses || own->one(0, 1, 0) == join_->one(0, 1, 0)) &&
           !opened_.contains({origin.rule, origin.place, origin.result});
  }

  bool is_start(const Origin& origin) const {
    const bool is_filled = origin.kind == Computed && origin.event->facts->shape == Shape::Fill;
    if (origin.kind != Constant && origin.kind != Filled && !is_filled) return false;
    const double value = origin.operand.value.value_or(0);
    if (join_->role == Role::Chooses) return value != root_.operand.value;
    return value == (join_->role == Role::Adds ? 0 : 1);
  }

  void open(const Origin& origin) {
    opened_.emplace(origin.rule, origin.place, origin.result);
    const Rule& rule = *origin.rule;
    is_reduction_ |= rule.form != Form::Lanes && &origin == &root_;
    has_loop_ |= !steps_.emplace(origin.event->instr, origin.event->occasion.launch).second;
    const bool has_factors =
        rule.form == Form::Product || (rule.form == Form::Lanes && rule.terms.size() == 3);
    const auto term = [&](size_t i) { return rule.form == Form::Lanes ? rule.stages[0].terms[i] : i; };
    if (has_factors) {
      const std::vector<Operand> left = origins_.operands(origin, term(0));
      const std::vector<Operand> right = origins_.operands(origin, term(1));
      for (size_t i = 0; i < std::min(left.size(), right.size()); ++i) {
        if (left[i].value != 0 || origins_.of(left[i]).kind != Filled) take({left[i], right[i]});
      }
    }
    const size_t end = has_factors ? 3 : (rule.form == Form::Lanes ? 2 : rule.terms.size());
    for (size_t i = has_factors ? 2 : 0; i < end; ++i)
      std::ranges::copy(origins_.operands(origin, term(i)), std::back_inserter(pending_));
  }

  void take(const FoldTerm& term) {
    ++count;
    const auto rank = [&](const FoldTerm& each) {
      if (join_->role == Role::Chooses)
        return are_same(each.value(), root_.operand.value.value_or(0)) ? 1.0 : 0.0;
      return std::isnan(each.value()) ? INFINITY : std::fabs(each.value());
    };
    if (!chosen || rank(term) > rank(*chosen)) chosen = term;
  }

  const Origins& origins_;
  const Origin& root_;
  const Meaning* join_;
  std::vector<Operand> pending_;
  std::set<std::pair<const Instr*, int>> steps_;
  bool has_loop_ = false;
  bool is_reduction_ = false;
  std::set<std::tuple<const Rule*, int64_t, int64_t>> opened_;
};

// What one of a line's steps does.
std::string step_name(const Origin& origin) {
  const Rule& rule = *origin.rule;
  if (rule.form == Form::Position) return "the position";
  if (origin.event->facts->converts) return cat({"to ", info(rule.out.dtype).name});
  const Meaning* meaning = origin.meaning();
  if (meaning == nullptr) return "";
  const std::string_view name = words(meaning->names).front();
  return std::string(name == "fma" ? "multiply-add" : name.substr(name.find('.') + 1));
}

class Grower {
 public:
  Grower(const Recording& recording, const History& history, const Target& target)
      : recording_(recording), origins_(recording, history, target) {}

  Tree grow() {
    Tree tree;
    const Origin first = skip_exact_steps(origins_.of(origins_.target()));
    tree.stored = last_writer(first);
    queue_.push_back({&tree.root, origins_.target(), {}});
    for (; !queue_.empty(); queue_.pop_front()) fill(queue_.front());
    find_sources(tree, first);
    return tree;
  }

 private:
  struct Task {
    Node* node;
    Operand operand;
    std::vector<std::pair<const Instr*, int>> above;  // with their launches
  };

  std::string where(const Event& event, int lane) const {
    std::string text = describe(event.occasion, lane);
    if (recording_.launches.size() == 1) return text;
    return cat({"launch ", event.occasion.launch + 1, ", ", text});
  }

  std::string last_writer(const Origin& origin) const {
    if (!origin.moves.empty()) return where(*origin.moves.front(), origin.last_lane);
    return origin.event != nullptr ? where(*origin.event, origin.lane()) : "";
  }

  Node node_for(const Origin& origin) const {
    Node node{origin.operand.value, origin.operand.dtype};
    for (auto move = origin.moves.rbegin(); move != origin.moves.rend(); ++move) {
      if (node.moves.empty() || node.moves.back() != (*move)->occasion.line)
        node.moves.push_back((*move)->occasion.line);
    }
    switch (origin.kind) {
      case Input: node.what = origin.name; return node;
      case Constant: node.what = "a constant"; return node;
      case Parameter: node.what = origin.name.empty() ? "a scalar" : origin.name; return node;
      case Unwritten: node.what = "memory that nothing has written"; return node;
      case Filled:
        node.what = origin.operand.value && origin.event->facts->shape != Shape::Control
                        ? "masked off, or padding"
                        : "";
        break;
      case Computed: node.what = step_name(origin); break;
    }
    node.line = origin.event->occasion.line;
    node.where = where(*origin.event, origin.lane());
    std::erase(node.moves, node.line);
    return node;
  }

  std::vector<Operand> all_operands(const Origin& origin) const {
    std::vector<Operand> all;
    for (size_t term = 0; origin.rule != nullptr && term < origin.rule->terms.size(); ++term)
      std::ranges::copy(origins_.operands(origin, term), std::back_inserter(all));
    return all;
  }

  // A conversion that keeps the value, or a fill, tells nothing that a move would not.
  Origin skip_exact_steps(Origin origin) const {
    while (origin.kind == Computed && origin.rule->form == Form::Lanes && origin.rule->terms.size() == 1) {
      const std::vector<Operand> operands = all_operands(origin);
      const bool converts = origin.event->facts->converts || origin.rule->stages.empty();
      if (!converts || operands.empty() || !operands[0].value || !origin.operand.value ||
          !are_same(*operands[0].value, *origin.operand.value))
        break;
      Origin earlier = origins_.of(operands[0]);
      earlier.last_lane = origin.moves.empty() ? origin.lane() : origin.last_lane;
      origin.moves.push_back(origin.event);
      earlier.moves.insert(earlier.moves.begin(), origin.moves.begin(), origin.moves.end());
      earlier.steering.insert(earlier.steering.end(), origin.steering.begin(), origin.steering.end());
      origin = std::move(earlier);
    }
    return origin;
  }

  std::vector<std::pair<std::string, Operand>> children_of(const Origin& origin, Node& node) const {
    std::vector<std::pair<std::string, Operand>> children;
    if (const Fold fold(origins_, origin); fold.is_worthwhile()) {
      node.what = fold.text();
      if (fold.chosen) children.emplace_back(fold.role(), fold.chosen->first);
      if (fold.chosen && fold.chosen->second) children.emplace_back("times", *fold.chosen->second);
      return children;
    }
    const std::vector<Operand> operands = all_operands(origin);
    if (operands.size() > kMostChildren) node.what = cat({"from ", operands.size(), " numbers"});
    for (size_t i = 0; i < (operands.size() > kMostChildren ? 1 : operands.size()); ++i)
      children.emplace_back(operands.size() > kMostChildren ? "the first" : "", operands[i]);
    return children;
  }

  // The nearest elements and comparisons of floats that decide where a number goes, past all the arithmetic
  // on indices, and without those that the tree has already.
  std::vector<Operand> new_steering(const Origin& origin) {
    std::vector<Operand> found;
    std::deque<Operand> pending(origin.steering.begin(), origin.steering.end());
    for (int visits = 0; !pending.empty() && visits < kMostVisits && found.size() < 2;
         ++visits, pending.pop_front()) {
      const Origin own = origins_.of(pending.front());
      if (!steering_seen_.emplace(own.place, own.bit, own.name).second) continue;
      const std::vector<Operand> operands = all_operands(own);
      if (own.kind == Input ||
          std::ranges::any_of(operands, [](const Operand& each) { return is_float(each.dtype); })) {
        found.push_back(pending.front());
        continue;
      }
      pending.insert(pending.end(), operands.begin(), operands.end());
      pending.insert(pending.end(), own.steering.begin(), own.steering.end());
    }
    return found;
  }

  void fill(Task task) {
    const Origin origin = skip_exact_steps(origins_.of(task.operand));
    Node& node = *task.node;
    const std::string role = node.role;
    node = node_for(origin);
    node.role = role;
    std::vector<std::pair<std::string, Operand>> children;
    if (origin.kind == Computed) {
      if (!shown_.emplace(origin.rule, origin.place, origin.result).second) {
        node.what = "shown elsewhere";
        node.where.clear();
        return;
      }
      children = children_of(origin, node);
    }
    for (const Operand& operand : new_steering(origin)) children.emplace_back("steered by", operand);
    // A loop's earlier trips would say the same again.
    const bool repeats =
        origin.kind == Computed &&
        std::ranges::count(task.above, std::pair(origin.event->instr, origin.event->occasion.launch)) > 1;
    node.is_cut = !children.empty() && (repeats || nodes_ + std::ssize(children) > kMostNodes);
    if (node.is_cut) return;
    if (origin.kind == Computed) task.above.emplace_back(origin.event->instr, origin.event->occasion.launch);
    nodes_ += std::ssize(children);
    node.children.resize(children.size());
    for (size_t i = 0; i < children.size(); ++i) {
      node.children[i].role = children[i].first;
      queue_.push_back({&node.children[i], children[i].second, task.above});
    }
  }

  void find_sources(Tree& tree, Origin origin) const {
    const auto is_nan = [](const Operand& operand) { return std::isnan(operand.value.value_or(0)); };
    const auto is_infinite = [](const Operand& operand) { return std::isinf(operand.value.value_or(0)); };
    while (is_nan(origin.operand) || is_infinite(origin.operand)) {
      const std::vector<Operand> operands = all_operands(origin);
      auto next = std::ranges::find_if(operands, is_nan(origin.operand) ? +is_nan : +is_infinite);
      if (next == operands.end()) {
        Node& source = tree.sources.emplace_back(node_for(origin));
        for (size_t i = 0; i < operands.size() && operands.size() <= kMostChildren; ++i)
          source.children.push_back({operands[i].value, operands[i].dtype});
        next = std::ranges::find_if(operands, is_infinite);
      }
      if (next == operands.end()) return;
      origin = origins_.of(*next);
    }
  }

  const Recording& recording_;
  Origins origins_;
  std::deque<Task> queue_;
  std::set<std::tuple<const Rule*, int64_t, int64_t>> shown_;
  std::set<std::tuple<int64_t, int64_t, std::string>> steering_seen_;
  int64_t nodes_ = 1;
};

}  // namespace

Tree grow_tree(const Recording& recording, const History& history, const Target& target) {
  return Grower(recording, history, target).grow();
}

}  // namespace pypto::recording
