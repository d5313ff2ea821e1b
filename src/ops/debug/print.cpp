// Formatted output, assertions and traps.
#include "ops/debug/print.h"

#include <cstdio>

#include "machine/launch.h"
#include "numeric/kernels.h"

namespace pypto {
namespace {

constexpr size_t kMaxFieldDigits = 4;

// Literal text, then at most one conversion, spelled for snprintf.
struct Segment {
  std::string text;
  std::string conversion;
};
using Format = std::vector<Segment>;

Format parse_format(std::string_view format) {
  Format segments;
  for (size_t at = 0; at < format.size();) {
    const size_t percent = format.find('%', at);
    Segment& segment = segments.emplace_back(Segment{std::string(format.substr(at, percent - at))});
    if (percent == std::string_view::npos) break;
    const auto skip = [&](size_t from, const char* letters) {
      return std::min(format.find_first_not_of(letters, from), format.size());
    };
    const size_t width = skip(percent + 1, "-+ #0");
    const size_t point = skip(width, "0123456789");
    const size_t letter = format.substr(point, 1) == "." ? skip(point + 1, "0123456789") : point;
    const bool well_formed = letter < format.size() && letter != point + 1 &&
                             point - width <= kMaxFieldDigits && letter - point <= kMaxFieldDigits + 1;
    if (!well_formed || std::string_view("diuxfp").find(format[letter]) == std::string_view::npos) {
      reject(Older::Syntax, Newer::InvalidArgument,
             {"the format has an unsupported conversion at character ", percent + 1},
             {"write %d, %i, %u, %x, %f or %p, with optional flags, width and precision"});
    }
    segment.conversion = format.substr(percent, letter + 1 - percent);
    at = letter + 1;
  }
  return segments;
}

bool suits(char conversion, const Value& value) {
  if (conversion == 'p') return value.is(Kind::Pointer);
  if (!value.is(Kind::Scalar)) return false;
  const DType dtype = value.type.nominal;
  if (conversion == 'f') return dtype == DType::Fp32;
  if (dtype == DType::Bool) return conversion != 'x';
  // Indices are INT64, and print under any integer conversion.
  return dtype == DType::Int64 ||
         (conversion == 'd' || conversion == 'i' ? is_signed(dtype) : is_unsigned(dtype));
}

void bind_format(Call& call, size_t format, size_t first_value) {
  if (call.builder.domain() == Domain::Threads) {
    call.builder.remark(Severity::Warning, "portability",
                        {call, " inside a SIMT function is an extension of this implementation"},
                        {"remove it before running on a device"});
  }
  const Format segments = call.has(format) ? parse_format(call[format]->text) : Format{};
  size_t arg = first_value;
  for (const Segment& segment : segments) {
    if (segment.conversion.empty()) continue;
    if (arg < call.args.size() && (!call.has(arg) || !suits(segment.conversion.back(), *call[arg]))) {
      reject(Older::Syntax, Newer::InvalidType,
             {segment.conversion, " cannot print ", call.has(arg) ? describe(*call[arg]) : "None"},
             {"%d takes signed integers, %u and %x unsigned ones, %f DT_FP32 and %p a Ptr"});
    }
    ++arg;
  }
  if (arg != call.args.size()) {
    reject(Older::Syntax, Newer::InvalidArgument,
           {"the format has ", arg - first_value, " conversions, but ", call.args.size() - first_value,
            " values follow it"});
  }
  call.plan(segments);
}

template <class T>
std::string printed(const std::string& conversion, T value) {
  std::string text(std::snprintf(nullptr, 0, conversion.c_str(), value), '\0');
  std::snprintf(text.data(), text.size() + 1, conversion.c_str(), value);
  return text;
}

std::string converted(const Exec& x, std::string conversion, size_t arg, int lane) {
  if (conversion.back() == 'p') {
    const auto [argument, offset] = x.as<Pointer>(arg);
    const uintptr_t address =
        reinterpret_cast<uintptr_t>(x.core->launch.arguments[argument].storage) + offset;
    return printed(conversion.replace(conversion.size() - 1, 1, "llx").insert(1, "#"),
                   static_cast<unsigned long long>(address));
  }
  const Byte* value = x.cell(arg) + lane * width(x.dtype(arg));
  if (conversion.back() == 'f') return printed(conversion, double{load<float>(value)});
  long long integer = 0;
  conversion_kernel(x.dtype(arg), DType::Int64)(&integer, value, nullptr, nullptr, 1);
  return printed(conversion.insert(conversion.size() - 1, "ll"), integer);
}

std::string formatted(const Exec& x, size_t arg, int lane) {
  std::string text;
  for (const Segment& segment : x.plan<Format>()) {
    text += segment.text;
    if (!segment.conversion.empty()) text += converted(x, segment.conversion, arg++, lane);
  }
  return text;
}

std::string prefix(const Exec& x, size_t loc, int lane) {
  return cat({x.lanes > 1 ? cat({"[", x.who(lane), "] "}) : "",
              x.value(loc).integer != 0 ? source_tag(x) + " " : ""});
}

void run_printf(Exec& x) {
  for_each_lane(x.active,
                [&](int lane) { x.core->launch.print(*x.core, prefix(x, 1, lane) + formatted(x, 2, lane)); });
}

enum Assertion : uint8_t { kCondition, kFormat, kPlace, kSource, kValues };

void bind_assert(Call& call) {
  if (call.dtype(kCondition) != DType::Bool) {
    reject(Older::Syntax, Newer::InvalidType,
           {call, " needs a BOOL condition, not ", describe(*call[kCondition])}, {"compare it: value != 0"});
  }
  bind_format(call, kFormat, kValues);
}

void report_failure(const Exec& x, int lane) {
  std::string message = formatted(x, kValues, lane);
  message.erase(message.find_last_not_of(" \n") + 1);
  const std::string condition = x.has(kSource) ? cat({" `", x.value(kSource).text, "`"}) : "";
  // Without a variant, since the message may hold any value.
  x.listener->found({"assertion-failed",
                     Severity::Error,
                     cat({"the assertion", condition, " failed", message.empty() ? "" : ": ", message}),
                     "the device only prints this and goes on, so the host would notice nothing",
                     {{x.instr().location, x.who(lane)}}});
}

void run_assert(Exec& x) {
  for_each_lane(x.active, [&](int lane) {
    if (x.cell(kCondition)[lane] != 0) return;
    std::string text =
        cat({prefix(x, kPlace, lane), "Assertion failed: ", x.has(kSource) ? x.value(kSource).text : "", "\n",
             formatted(x, kValues, lane)});
    x.core->launch.print(*x.core, text.ends_with('\n') ? text : text + "\n");
    if (x.checking()) report_failure(x, lane);
  });
}

constexpr Param kLocParam = flag("loc").defaults(false).keyword();

constexpr OpDef kOps[] = {
    {.name = "printf",
     .summary = "Prints as C does, with `%d %i %u %x %f %p`. Output appears core by core when the launch "
                "ends. Inside threads it is an extension, and names the block and thread.",
     .domain = Domain::Kernel | Domain::Threads,
     .pipe = PipeType::S,
     .params = {text("format_str"), kLocParam, anything("args").variadic()},
     .bind = [](Call& call) { bind_format(call, 0, 2); },
     .run = run_printf},
    // The frontend supplies `_source`, the condition as it is written.
    {.name = "pto_assert",
     .summary = "Prints the condition and the message if the condition is false. The kernel goes on, and the "
                "host sees no exception; when checking it is an error. Inside threads it is an extension.",
     .domain = Domain::Kernel | Domain::Threads,
     .pipe = PipeType::S,
     .params = {steers("condition", Takes::Scalar), text("format_str").optional(), kLocParam,
                text("_source").optional().keyword(), anything("args").variadic()},
     .bind = bind_assert,
     .run = run_assert},
    {.name = "trap",
     .summary = "Stops the launch, which raises `KernelFault`.",
     .pipe = PipeType::S,
     .run = [](Exec& x) { x.fault("trap", {"the kernel called pl.trap()"}); }},
};

const OpFamily kFamily{"debug", "Output", kOps};

}  // namespace

std::string source_tag(const Exec& x) {
  const Location& place = x.module().at(x.instr().location);
  return cat({"[", place.file.substr(place.file.find_last_of('/') + 1), ":", place.line, "]"});
}

}  // namespace pypto
