#include "profile/command_log.h"

#include <algorithm>

namespace pypto::profile {
namespace {

constexpr size_t kFirstChunkBytes = 1024;
constexpr size_t kChunkBytes = 32 * kKiB;

void require_file(bool worked) {
  if (!worked)
    throw std::runtime_error("the profiler has no room for its log of commands in a temporary file");
}

}  // namespace

ChunkStore::~ChunkStore() {
  if (file_ != nullptr) std::fclose(file_);
}

ChunkStore::Chunk ChunkStore::put(std::vector<Byte> bytes) {
  const std::lock_guard lock(mutex_);
  const size_t size = bytes.size();
  room_ -= std::ssize(bytes);
  if (room_ >= 0) return {std::move(bytes), 0, size};
  if (file_ == nullptr) file_ = std::tmpfile();
  require_file(file_ != nullptr && std::fseek(file_, file_size_, SEEK_SET) == 0 &&
               std::fwrite(bytes.data(), 1, size, file_) == size);
  file_size_ += std::ssize(bytes);
  return {{}, file_size_ - std::ssize(bytes), size};
}

std::span<const Byte> ChunkStore::get(const Chunk& chunk, std::vector<Byte>& buffer) {
  if (!chunk.bytes.empty()) return chunk.bytes;
  const std::lock_guard lock(mutex_);
  buffer.resize(chunk.size);
  require_file(std::fseek(file_, chunk.position, SEEK_SET) == 0 &&
               std::fread(buffer.data(), 1, chunk.size, file_) == chunk.size);
  return buffer;
}

void PipeLog::close(ChunkStore& store) {
  open_.resize(at_);
  if (at_ > 0) chunks_.push_back(store.put(std::move(open_)));
  open_.clear();
  at_ = 0;
}

void PipeLog::make_room(ChunkStore& store) {
  const size_t size = std::clamp(2 * open_.size(), kFirstChunkBytes, kChunkBytes);
  close(store);
  open_.resize(size);
}

const Byte* PipeLog::Reader::next_chunk(ChunkStore& store) {
  if (chunks_read_ == log_->chunks_.size()) return nullptr;
  rest_ = store.get(log_->chunks_[chunks_read_++], buffer_);
  return rest_.data();
}

}  // namespace pypto::profile
