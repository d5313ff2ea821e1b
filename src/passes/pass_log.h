#pragma once

#include <cstdio>
#include <cstdlib>
#include <functional>

#include "support/text.h"

namespace pypto {

// Prints the IR after each pass, if PYPTO_PRO_PRINT_PASSES is set.
class PassLog {
 public:
  explicit PassLog(std::function<std::string()> print) : print_(std::move(print)) {}

  bool is_enabled() const { return is_enabled_; }
  void after(std::string_view pass) {
    if (!is_enabled_) return;
    std::string text = print_();
    std::fputs(cat({"// after ", pass, text == last_ ? ": no change\n" : "\n" + text}).c_str(), stderr);
    last_ = std::move(text);
  }

 private:
  std::function<std::string()> print_;
  bool is_enabled_ = std::getenv("PYPTO_PRO_PRINT_PASSES") != nullptr;
  std::string last_;
};

}  // namespace pypto
