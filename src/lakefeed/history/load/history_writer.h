#pragma once

#include <cstdint>
#include <deque>

#include "lakefeed/delta/write/table_writer.h"
#include "lakefeed/history/format/columns.h"
#include "lakefeed/history/load/detect.h"

namespace lakefeed::history {

delta::FileOptions FileOptionsOf(const delta::Snapshot& table, const Names& key,
                                 const Budget& budget);
delta::FileOptions FileOptionsOf(const Session& session);

/// Writes the data files of one load into its transaction; none in a dry run.
class HistoryWriter {
 public:
  HistoryWriter(const Session& session, delta::Transaction& transaction, int64_t timestamp_micros,
                std::function<void(const delta::DataFile&)> on_full_file = nullptr);

  const delta::FileOptions& file_options() const { return file_options_; }

  /// Safe beside calls for other workers.
  Status WriteFullLoadRows(int worker, const BatchPtr& rows);
  Status WriteChangedRows(const Changes& changes);
  Status WriteMarkers(const EntrySet& gone);

  /// One row with both flags set, which says that a full load found nothing.
  Status WriteEmptyFullLoad();

  /// Replaces every file of the table by one in the plan's types.
  Status RewriteHistory(Shaper& shaper);

  Status Finish();

 private:
  Status Write(int worker, const arrow::RecordBatch& rows, bool is_deleted, bool is_full_load);

  const Session& session_;
  delta::Transaction& transaction_;
  int64_t timestamp_micros_;
  delta::FileOptions file_options_;
  std::deque<delta::TableWriter> writers_;
};

}  // namespace lakefeed::history
