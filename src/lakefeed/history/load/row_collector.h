#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <span>

#include "lakefeed/history/index/known_rows.h"
#include "lakefeed/history/load/detect.h"

namespace lakefeed::history {

/// Takes rows from the source, noting an entry for each and spooling those that may have changed.
class RowCollector {
 public:
  enum class Keep : uint8_t { kRows, kEntriesOnly };
  using Also = std::function<Status(int, const BatchPtr&)>;

  /// `columns_of` may stand in for the session's plan, to read fewer columns.
  RowCollector(const Session& session, Shaper::Input input, Keep keep, KnownRows known = {},
               const Plan* columns_of = nullptr);

  db::ScanRequest Request() const { return session_.Request(shaper_); }

  Status Scan(const db::ScanRequest& request, const Also& also = nullptr);
  Status Scan() { return Scan(Request()); }
  Status Read(db::RowStreams streams, const Also& also = nullptr);

  /// Gives each entry this row number, where no rows are kept.
  void NumberAll(int64_t number) { fixed_number_ = number; }

  const Shaper& shaper() const { return shaper_; }
  Result<EntrySetPtr> Entries() { return entries_.Finish(); }
  Result<Changes> Compare(std::string_view method, std::span<const EntrySetPtr> known,
                          Comparison comparison);

 private:
  Status Add(EntryAppender& entries, const ShapedRows& rows);

  const Session& session_;
  Shaper shaper_;
  EntrySetBuilder entries_;
  KnownRows known_;
  std::shared_ptr<RowSpool> spool_;
  int64_t fixed_number_ = kNoRow;
  std::atomic<int64_t> rows_read_ = 0;
};

/// The outcome of a comparison. A repeated key becomes a reason to start over if a second look
/// shows that it was a row that moved, as can happen without a snapshot.
Status ExplainRepeat(const Session& session, const Status& outcome);

}  // namespace lakefeed::history
