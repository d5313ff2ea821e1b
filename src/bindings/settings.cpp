#include "bindings/settings.h"

#include <algorithm>
#include <charconv>

#include "bindings/calls.h"
#include "jit/translate.h"
#include "support/system.h"

namespace pypto {
namespace {

constexpr std::string_view kEngines[] = {"auto", "interpreter", "jit"};  // in the order of `Engine`
constexpr int kMaxHostThreads = 1024;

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

void define_settings(nb::module_& module) {
  module.def("engine_name", [] { return kEngines[static_cast<size_t>(chosen_engine())]; });
  module.def("host_threads", host_threads);
  module.def("cpu_quota", cpu_quota);
  module.def("x86_level", x86_level);
  module.def("give_up_jit", jit::give_up);
}

const Bindings kBindings{define_settings};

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
  static const int kUsual = std::min(usable_cpus(), kMaxHostThreads);
  if (text.empty()) return kUsual;
  int threads = 0;
  const char* end = std::to_address(text.end());
  if (std::from_chars(std::to_address(text.begin()), end, threads).ptr != end || threads < 1 ||
      threads > kMaxHostThreads)
    refuse({"PYPTO_PRO_THREADS must be a whole number from 1 to ", kMaxHostThreads}, text);
  return threads;
}

bool saturates_fp16() {
  const std::string_view text = setting("PYPTO_PRO_FP16_OVERFLOW");
  if (text.empty() || text == "infinity") return false;
  if (text != "saturate") refuse({"PYPTO_PRO_FP16_OVERFLOW must be infinity or saturate"}, text);
  return true;
}

}  // namespace pypto
