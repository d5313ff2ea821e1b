// The undefined data in GM during one launch. A store of it is judged at the launch's end, since the bytes
// may yet be overwritten, or turn out to be a workspace.
#pragma once

#include "check/undefined/storage_marks.h"
#include "check/undefined/touched.h"

namespace pypto::check {

// Ranges are addresses in an argument's own storage. Thread-safe.
class GlobalMarks {
 public:
  GlobalMarks(const Context& context, Origins& origins, KnownGarbage& known);

  bool may_have_garbage(int64_t argument) const { return places_[argument].marks->may_have_garbage(); }
  void define(int64_t argument, Range range) {
    places_[argument].marks->assign(shifted(argument, range), Tag::Defined);
  }
  // Adds the undefined parts of an access to `spots`, at their places among its ranges laid end to end.
  void read(const Exec& x, const Access& access, std::span<const Range> ranges, std::vector<Spot>& spots);
  // The converse, for bytes that have been defined first.
  void store(const Exec& x, const Touched& written, std::span<const Spot> spots, int64_t narrowest_load);

  // Reports what is still in an output, and hands the rest on to later launches.
  void finish();

 private:
  struct Place {
    std::shared_ptr<StorageMarks> marks;
    const Byte* storage = nullptr;
    int64_t shift = 0;
  };
  // The stores of one line and core, with one mark.
  struct Leak {
    LocationId location{};
    Mark mark = 0;
    int64_t argument = 0;
    std::string who;
    bool is_explained = true;  // see `explains_padding`
    uint64_t count = 0;
    // The first of its bytes that are left at the end, unread if there are such.
    Range left;
    bool was_read = true;
    bool is_hole = false;
  };
  // Garbage without a break, while the launch is settled.
  struct Stretch {
    Range range;
    Leak* first = nullptr;  // null if some of it did not come straight from a tile
    bool is_explained = false;
  };

  Range shifted(int64_t argument, Range range) const {
    return {range.first + places_[argument].shift, range.end + places_[argument].shift};
  }
  Mark mark_of(const Exec& x, int64_t argument, Tag tag);
  Tag tag_of(const Exec& x, int64_t argument, Mark mark, bool is_explained);
  Severity severity_of(const Leak& leak, bool was_read) const;
  Tag settle(Range range, Tag tag, bool was_read);
  void extend_stretch(Range range, Tag tag);
  void end_stretch();
  void report(const Leak& leak) const;

  const Context& context_;
  Origins& origins_;
  KnownGarbage& known_;
  std::vector<Place> places_;  // of each argument
  std::vector<Place> storages_;

  std::mutex mutex_;
  std::vector<Leak> leaks_;
  std::map<std::tuple<LocationId, Mark, int64_t, int64_t, bool>, size_t> leak_numbers_;
  Stretch stretch_;
};

}  // namespace pypto::check
