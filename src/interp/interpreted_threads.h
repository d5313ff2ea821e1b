// Interprets a SIMT function, a warp at a time.
#pragma once

#include "interp/body_facts.h"
#include "interp/thread_block.h"

namespace pypto {

// Starts the block in `block`, whose memory it keeps if that is not null. It must then come from here.
void start_interpreted_threads(Exec& call, const BodyFacts& facts, std::unique_ptr<ThreadBlock>& block);

}  // namespace pypto
