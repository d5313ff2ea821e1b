// Lists of tensors: INT64 words in GM that hold addresses and shapes. The launch has looked up the addresses
// (bindings/arguments.h).
//
// Word 0 is the byte offset of the addresses. Word 1 holds the number of tensors in its high half and their
// rank in its low half. If there are shapes, each tensor has one such header, and then its sizes.
#include <algorithm>

#include "machine/launch.h"
#include "ops/prelude.h"

namespace pypto {
namespace {

constexpr int64_t kWordBytes = 8;

class ListWords {
 public:
  explicit ListWords(Call& call) : builder_(call.builder) {
    if (bits(call.dtype(0)) == 4) {
      reject(Older::Syntax, Newer::InvalidType, {call, " cannot take a Ptr to ", call.dtype(0)},
             {"declare the list as pl.Ptr[pl.DT_UINT8], and give each tensor its dtype with pl.make_tensor"});
    }
    Value* start = builder_.call("tensor_list.words", {call[0]});
    words_ = builder_.call("make_tensor", {start, builder_.tuple({builder_.integer(1)})});
    header_ = at(builder_.integer(1));
    entry_ = checked(call[1], with("scalar.shr", header_, 32), "tensors");
  }

  Value* entry() const { return entry_; }
  Value* address() {
    return at(
        builder_.call("scalar.add", {with("scalar.floor_div", at(builder_.integer(0)), kWordBytes), entry_}));
  }
  Value* size(Value* axis) {
    // A list without shapes has a rank of 0.
    Value* rank = with("scalar.and", header_, UINT32_MAX);
    Value* first = with("scalar.add", builder_.call("scalar.mul", {entry_, with("scalar.add", rank, 1)}), 2);
    return at(builder_.call("scalar.add", {first, checked(axis, rank, "axes")}));
  }

 private:
  Value* with(std::string_view op, Value* value, int64_t number) {
    return builder_.call(op, {value, builder_.integer(number)});
  }
  Value* at(Value* word) { return builder_.call("element.read", {words_, word, builder_.guard}); }
  Value* checked(Value* index, Value* count, const char* what) {
    return builder_.call("tensor_list.check", {index, builder_.guard, count, builder_.text(what)});
  }

  Builder& builder_;
  Value* words_;
  Value* header_;
  Value* entry_;
};

void run_check(Exec& x) {
  const int64_t index = x.integer(0);
  const bool is_inside = index >= 0 && index < x.integer(2);
  x.result_as<int64_t>() = is_inside ? index : 0;
  if (is_inside || (x.has(1) && !x.as<bool>(1))) return;
  x.fault(kGmOutOfBounds,
          {"index ", index, " is outside the ", x.integer(2), " ", x.value(3).text,
           " that this list of tensors describes"},
          {"check the index; a list has axes only if pl.make_list_tensor_desc was given shapes"});
}

void run_resolve(Exec& x) {
  const std::vector<Argument>& arguments = x.core->launch.arguments;
  const Argument& list = arguments[x.as<Pointer>(0).argument];
  const auto listed = std::span(arguments).subspan(list.first_listed, list.listed_count);
  const int64_t entry = x.integer(1);
  const auto address = x.as<uint64_t>(2);
  const auto found = entry < list.listed_count && listed[entry].address == address
                         ? listed.begin() + entry
                         : std::ranges::find(listed, address, &Argument::address);
  if (found == listed.end()) {
    x.fault(kGmOutOfBounds,
            {"the address in entry ", entry, " of the list in ", x.name_of(0), " belongs to no live tensor"},
            {"a list holds only the data_ptr() of its tensors: keep them alive until the launch, and pass "
             "the list "
             "as an argument of its own"});
  }
  x.result_as<Pointer>() = {&*found - arguments.data(), found->offset};
}

constexpr Param kList = reads("p", Takes::Pointer).positional();

constexpr OpDef kOps[] = {
    {.name = "dynamic_input_ptr",
     .summary =
         "A Ptr of the dtype of `p` to tensor `i` of the list at `p`, which `pl.make_list_tensor_desc` made.",
     .params = {kList, integer("i").positional()},
     .traits = Trait::Yields,
     .bind =
         [](Call& call) {
           ListWords words(call);
           call.forward("tensor_list.resolve", {call[0], words.entry(), words.address()});
         }},
    {.name = "dynamic_input_dim",
     .summary = "The size along `axis` of tensor `i` of the list at `p`.",
     .params = {kList, integer("i").positional(), integer("axis").positional()},
     .traits = Trait::Yields,
     .bind = [](Call& call) { call.yield({ListWords(call).size(call[2])}); }},
    {.name = "tensor_list.words",
     .params = {ignores("list", Takes::Pointer)},
     .traits = kInternalValue,
     .bind = [](Call& call) { call.result(Type::of(Kind::Pointer, DType::Int64)); },
     .run = [](Exec& x) { x.result_as<Pointer>() = x.as<Pointer>(0); }},
    {.name = "tensor_list.check",
     .params = {integer("index"), steers("guard", Takes::Scalar).optional(), integer("count"), text("what")},
     .traits = Trait::Internal | Trait::Yields,
     .bind = [](Call& call) { call.result(call.type(0)); },
     .run = run_check},
    {.name = "tensor_list.resolve",
     .params = {ignores("list", Takes::Pointer), integer("entry"), integer("address")},
     .traits = kInternalValue,
     .bind = [](Call& call) { call.result(call.type(0)); },
     .run = run_resolve},
};

const OpFamily kFamily{"memory", "Lists of tensors", kOps};

}  // namespace
}  // namespace pypto
