#include "passes/passes.h"

#include <cstdio>
#include <cstdlib>

#include "passes/threads.h"

namespace pypto {
namespace {

class PassLog {
 public:
  explicit PassLog(const Module& module) : module_(module) { after("the frontend"); }

  void after(const char* pass) {
    if (!enabled_) return;
    std::string text = to_string(module_);
    std::fprintf(stderr, "// after %s%s%s", pass, text == last_ ? ": no change\n" : "\n",
                 text == last_ ? "" : text.c_str());
    last_ = std::move(text);
  }

 private:
  const Module& module_;
  bool enabled_ = std::getenv("PYPTO_PRO_PRINT_PASSES") != nullptr;
  std::string last_;
};

}  // namespace

void run_passes(Builder& builder, const std::vector<int64_t>& preloads) {
  Module& module = builder.module();
  PassLog log(module);

  check_cross_core(builder);
  choose_mutexes(builder);

  if (!preloads.empty()) pipeline::build_pipelines(builder, preloads);
  log.after("build_pipelines");

  for (Function* function : module.functions()) flatten_blocks(*function);
  check_overwritten_sources(builder);
  log.after("flatten_blocks");

  for (Function* function : module.functions()) remove_dead_code(*function);
  log.after("remove_dead_code");

  limit_tiles_beside_threads(module);
  for (Function* function : module.functions()) {
    if (function->kind != FunctionKind::Threads) continue;
    number_chosen_containers(builder, *function);
    warn_of_plain_polling(builder, *function);
    hoist_uniform_values(builder, *function);
  }
  log.after("hoist_uniform_values");
}

}  // namespace pypto
