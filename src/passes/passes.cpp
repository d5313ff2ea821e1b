#include "passes/passes.h"

#include "passes/pass_log.h"
#include "passes/threads.h"

namespace pypto {

void run_passes(Builder& builder, const std::vector<int64_t>& preloads) {
  Module& module = builder.module();
  PassLog log([&] { return to_string(module); });
  log.after("the frontend");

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
