#include "lakefeed/core/spill.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "lakefeed/core/temp_file.h"

namespace lakefeed {

Spill::~Spill() {
  if (file_ >= 0) close(file_);
}

Result<Spill::Block> Spill::Put(std::string_view bytes) {
  Block block{.size = static_cast<int64_t>(bytes.size())};
  {
    const std::scoped_lock lock(mutex_);
    if (block.size <= allowance_bytes_) {
      allowance_bytes_ -= block.size;
      ARROW_ASSIGN_OR_RAISE(block.resident, arrow::AllocateBuffer(block.size));
      std::memcpy(block.resident->mutable_data(), bytes.data(), bytes.size());
      return block;
    }
    if (file_ < 0) {
      ARROW_ASSIGN_OR_RAISE(file_, OpenTempFile());
    }
    block.offset = file_bytes_;
    file_bytes_ += block.size;
  }
  for (int64_t done = 0; done < block.size;) {
    const ssize_t written = pwrite(file_, &bytes[done], block.size - done, block.offset + done);
    if (written < 0 && errno != EINTR) return TempFileError();
    if (written > 0) done += written;
  }
  return block;
}

Result<std::shared_ptr<arrow::Buffer>> Spill::Get(const Block& block) const {
  if (block.resident) return block.resident;
  ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> buffer, arrow::AllocateBuffer(block.size));
  for (int64_t done = 0; done < block.size;) {
    const ssize_t got =
        pread(file_, buffer->mutable_data() + done, block.size - done, block.offset + done);
    if (got == 0 || (got < 0 && errno != EINTR)) return TempFileError();
    if (got > 0) done += got;
  }
  return buffer;
}

}  // namespace lakefeed
