#include "lakefeed/history/load/key_batches.h"

#include "lakefeed/core/key_codec.h"
#include "lakefeed/core/text.h"

namespace lakefeed::history {

Status ForEachKeyBatch(const EntrySet& entries, const SchemaPtr& fields, const Budget& budget,
                       const std::function<Status(const BatchPtr&)>& body) {
  Names keys;
  int64_t bytes = 0;
  const auto flush = [&]() -> Status {
    if (keys.empty()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, DecodeKeys(keys, fields));
    keys.clear();
    bytes = 0;
    return body(batch);
  };
  for (size_t bucket = 0; bucket < kBuckets; ++bucket) {
    ARROW_RETURN_NOT_OK(entries.ForEach(bucket, [&](const Entry& entry) {
      bytes += std::ssize(keys.emplace_back(entry.raw_key.empty() ? entry.key : entry.raw_key));
      const bool full = std::ssize(keys) >= kMaxBatchRows || bytes >= budget.batch_bytes();
      return full ? flush() : Status::OK();
    }));
  }
  return flush();
}

}  // namespace lakefeed::history
