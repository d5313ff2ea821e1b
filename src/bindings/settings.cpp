#include "bindings/settings.h"

#include <algorithm>
#include <charconv>

#include "bindings/calls.h"

namespace pypto {
namespace {

constexpr std::string_view kEngines[] = {"auto", "interpreter", "jit"};  // in the order of `Engine`
constexpr int kMaxThreads = 1024;

std::string_view setting(const char* name) {
  constexpr std::string_view kBlanks = " \t\r\n";
  const char* value = std::getenv(name);
  std::string_view text = value != nullptr ? value : "";
  text = text.substr(0, text.find_last_not_of(kBlanks) + 1);
  return text.substr(text.empty() ? 0 : text.find_first_not_of(kBlanks));
}

[[noreturn]] void refuse(Text rule, std::string_view given) {
  const nb::object text = checked(PyUnicode_DecodeFSDefaultAndSize, given.data(), std::ssize(given));
  throw nb::value_error(cat({cat(rule), ", not ", repr_of(text)}).c_str());
}

int usable_cpus() {
  static int count = 0;
  if (count == 0) {
    const nb::module_ os = nb::module_::import_("os");
    count = nb::hasattr(os, "sched_getaffinity")
                ? static_cast<int>(nb::len(os.attr("sched_getaffinity")(0)))
                : nb::cast<std::optional<int>>(os.attr("cpu_count")()).value_or(1);
  }
  return count;
}

void define(nb::module_& module) {
  module.def("engine_name", [] { return kEngines[static_cast<size_t>(chosen_engine())]; });
  module.def("host_threads", host_threads);
}

const Bindings kBindings{define};

}  // namespace

Engine chosen_engine() {
  std::string name(setting("PYPTO_PRO_ENGINE"));
  if (name.empty()) return Engine::Auto;
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  const auto* found = std::ranges::find(kEngines, name);
  if (found == std::end(kEngines)) refuse({"PYPTO_PRO_ENGINE must be auto, interpreter or jit"}, name);
  return static_cast<Engine>(found - kEngines);
}

int host_threads() {
  const std::string_view text = setting("PYPTO_PRO_THREADS");
  if (text.empty()) return usable_cpus();
  int threads = 0;
  const char* end = std::to_address(text.end());
  if (std::from_chars(std::to_address(text.begin()), end, threads).ptr != end || threads < 1 ||
      threads > kMaxThreads)
    refuse({"PYPTO_PRO_THREADS must be a whole number from 1 to ", kMaxThreads}, text);
  return threads;
}

bool saturates_fp16() {
  const std::string_view text = setting("PYPTO_PRO_FP16_OVERFLOW");
  if (text.empty() || text == "infinity") return false;
  if (text != "saturate") refuse({"PYPTO_PRO_FP16_OVERFLOW must be infinity or saturate"}, text);
  return true;
}

}  // namespace pypto
