#include "runtime/residency.h"

#include <algorithm>

#include "interp/threads.h"

namespace pypto {

// Other launches are lowered to the count of cores. A kernel of threads gets it as its last, hidden argument.
int64_t resident_blocks(const Launch& launch) {
  const Function* program = launch.executable.module().vector_program;
  if (program == nullptr || program->parameters.empty() || program->parameters.back()->name != "grid.cores")
    return launch.options.blocks;
  return std::min(launch.options.blocks, static_cast<int64_t>(launch.arguments.back().scalar));
}

Finding describe_starvation(const Launch& launch, const std::vector<Block*>& stuck) {
  Finding finding{
      "deadlock", Severity::Error,
      cat({"the kernel would hang: of its ", launch.options.blocks, " blocks only ", stuck.size(),
           " can run at once, and all of those wait, so the others never start"}),
      "start no more blocks than there are Vector cores and loop over the work, or split the kernel in two "
      "where it waits"};
  for (const Block* block : stuck) {
    const std::optional<Party> thread = stuck_thread(*block->cores.front());
    if (thread && std::ranges::count(finding.parties, thread->location, &Party::location) == 0)
      finding.parties.push_back(*thread);
  }
  return finding;
}

}  // namespace pypto
