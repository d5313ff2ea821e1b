// Where some elements of an array lie, in the terms of the kernel that stored them.
#pragma once

#include "recording/stores.h"

namespace pypto::recording {

class Clues {
 public:
  Clues(Replayer& replayer, int launch, const View& array);

  // What the elements with `kUnexplained` among their marks have in common, as phrases that follow "They
  // lie".
  std::vector<std::string> describe(const Byte* marks) const;
  // Null if the launch did not write it. The second is the lane of a warp.
  std::pair<const Store*, int> store_of(int64_t flat) const;
  // For each element: a number for the tile or the block of threads that stored it, or -1.
  void number_tiles(int32_t* numbers) const;

 private:
  struct Written {
    int32_t store = -1;
    int32_t position = 0;  // in bytes
  };
  const Written& written(int64_t address) const {
    return written_[(address - hull_.first) / width(array_.dtype)];
  }

  const Lines& lines_;
  const View& array_;
  Range hull_;
  Stores stores_;
  std::vector<Written> written_;
};

}  // namespace pypto::recording
