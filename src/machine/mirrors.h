// Ranges of a core's UB whose copy from or to GM was left out, so that their true bytes lie in GM.
//
// Only machine code and row reductions work on those in place. Any other access comes through
// `Exec::touch`, which first makes the copy that was owed. So a kernel cannot tell.
#pragma once

#include <optional>
#include <vector>

#include "machine/buffer.h"
#include "machine/spaces.h"

namespace pypto {

struct Mirror {
  int64_t address;  // in UB
  int64_t bytes;
  Byte* gm;
  // Of an output: whether it is written past the caches, and the serial of the store that it stands for.
  bool is_streamed = false;
  std::optional<uint64_t> store = std::nullopt;

  bool overlaps(int64_t first, int64_t end) const { return address < end && first < address + bytes; }
  bool overlaps(const Byte* first, const Byte* end) const;
};

// Where compiled code finds the UB bytes from `address` on. It may read `readable` of them, and write
// `writable` without leaving a gap; what it writes becomes readable.
struct UbWindow {
  Byte* memory;
  int64_t address;
  int64_t readable;
  int64_t writable;
  int64_t is_streamed;  // if so, `memory` is aligned to a block
};

class Mirrors {
 public:
  explicit Mirrors(Buffer& ub);
  Mirrors(const Mirrors&) = delete;
  Mirrors& operator=(const Mirrors&) = delete;
  ~Mirrors();

  // In place of a copy to UB.
  void add(const Mirror& mirror);
  // What the store with this serial would copy, if GM has it already.
  const Mirror* stored_by(uint64_t serial) const;

  // Before an access to UB, or a write to GM.
  template <class Address>
  void before_touching(Address first, Address end) {
    for (const auto* list : {&mirrors_, &outputs_}) {
      for (const Mirror& mirror : *list) {
        if (mirror.overlaps(first, end)) return windows_.empty() ? settle_between(first, end) : settle_all();
      }
    }
  }

  // Where the true bytes of a range of UB can be read.
  const Byte* source_of(int64_t first, int64_t end);
  // Before every byte of a range of UB is written.
  void before_overwriting(int64_t first, int64_t end);

  // A call of a compiled vector function. First `fill_directly` may name ranges that it will probably write
  // from start to end, and that are then to be stored; it returns whether the range was accepted.
  bool fill_directly(const Mirror& output);
  // A tile that it writes otherwise gets its bytes now, which is cheaper than straying.
  void prepare_for_writing(int64_t address);
  // Then each window, which comes with just the address of its tile, is set. It changes if the code strays.
  void open(std::span<UbWindow> windows);
  // Returns whether every range was filled.
  bool close();

  void settle_between(int64_t first, int64_t end);
  void settle_between(const Byte* first, const Byte* end);

  static UbWindow whole(Byte* ub) {
    return {ub, 0, info(MemorySpace::Vec).bytes, info(MemorySpace::Vec).bytes, 0};
  }

 private:
  template <class Condition>
  void settle_if(const Condition& is_due);
  void settle_all();
  void place(UbWindow& window);

  Buffer& ub_;
  std::vector<Mirror> mirrors_;
  std::vector<Mirror> outputs_;           // being filled; the older mirrors of those bytes still count
  std::vector<const UbWindow*> fillers_;  // for each output
  std::span<UbWindow> windows_;
  bool has_strayed_ = false;
};

}  // namespace pypto
