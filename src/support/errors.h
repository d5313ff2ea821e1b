// The three ways to fail: the kernel is refused, the kernel faults, or we have a bug.
#pragma once

#include <exception>
#include <stdexcept>

#include "support/text.h"

namespace pypto {

// Index into Module::locations.
enum class LocationId : uint32_t { Unknown };

// The two generations of the language name their exceptions differently; a rejection is both.
enum class Older : uint8_t {
  Syntax,       // ParserSyntaxError
  Type,         // ParserTypeError
  FinalType,    // FinalRejectionError
  Unsupported,  // UnsupportedFeatureError
  Operation,    // InvalidOperationError
  Build,        // RuntimeError, raised only if the rest of the kernel parses
  None,         // only the newer class, with its builtin base
};
enum class Newer : uint8_t {
  InvalidType,
  InvalidArgument,
  InvalidOperation,
  InvalidShape,
  InvalidVal,
  OutOfRange,
  InvalidFormat,
  InvalidTile,
  NotSupported,
  DynamicShapeUnsupported,
  NameNotFound,
};

struct Rejection : std::exception {
  Rejection(Older older, Newer newer, Text message, Text hint = {}, LocationId location = {});
  const char* what() const noexcept override { return message.c_str(); }

  Older older;
  Newer newer;
  std::string message;
  std::string hint;
  LocationId location;  // Unknown: the call being compiled
};

[[noreturn]] void reject(Older older, Newer newer, Text message, Text hint = {}, LocationId location = {});

enum class Severity : uint8_t { Note, Warning, Error };

struct Party {
  LocationId location;
  std::string label;    // what happened there: "read on V, vector core 2"
  int64_t thread = -1;  // of a SIMT block
};

struct Finding {
  std::string code;
  Severity severity = Severity::Error;
  std::string message;
  std::string help;
  std::vector<Party> parties;
  uint64_t count = 1;    // occurrences merged into this one
  uint64_t variant = 0;  // tells apart findings of one code on the same lines
};

// The kernel cannot go on.
struct Fault : std::exception {
  explicit Fault(Finding cause) : finding(std::move(cause)) {}
  const char* what() const noexcept override { return finding.message.c_str(); }

  Finding finding;
};

struct InternalError : std::logic_error {
  using std::logic_error::logic_error;
};

[[noreturn]] void internal_error(Text message);

inline void ensure(bool invariant, Text message) {
  if (!invariant) internal_error(message);
}

}  // namespace pypto
