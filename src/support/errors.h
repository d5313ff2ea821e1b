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

// A finding's code, with the kind that the vendor's sanitizer gives it, if that looks for it.
struct FindingCode {
  constexpr FindingCode(const char* name) : name(name) {}
  constexpr FindingCode(std::string_view name, std::string_view kind = {}) : name(name), kind(kind) {}

  bool operator==(const FindingCode&) const = default;

  std::string_view name;
  std::string_view kind;
};

constexpr FindingCode kGmOutOfBounds{"out-of-bounds", "GM_OUT_OF_BOUNDS"};
constexpr FindingCode kTileOutOfBounds{"out-of-bounds", "TILE_OUT_OF_BOUNDS"};

struct Finding {
  std::string code;
  Severity severity = Severity::Error;
  std::string message;
  std::string help;
  std::vector<Party> parties;
  uint64_t count = 1;     // occurrences merged into this one
  uint64_t variant = 0;   // tells apart findings of one code on the same lines
  std::string_view kind;  // see `FindingCode`
  int axis = -1;          // that a thread's index has left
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
