#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>

#include "lakefeed/db/postgres/log/change_decoder.h"

namespace lakefeed::db::postgres {

/// Reads a stream's transactions whole, and hands their changes to the tables' readers.
class TransactionReader {
 public:
  using NextMessage = std::function<Result<StreamMessage>()>;

  explicit TransactionReader(int64_t position) : position_(position) {}

  int64_t position() const { return position_; }

  /// See ChangeLog::Read. After an error, this object is of no further use.
  Status Read(std::span<LogReader> readers, const LogLimits& limits, const NextMessage& next);

 private:
  bool ShouldStop(std::span<const LogReader> readers, const LogLimits& limits) const;
  Status Handle(std::string_view message);
  Status HandleBegin(WireReader& in);
  Status HandleRow(ChangeKind kind, WireReader& in);
  Status HandleTruncate(WireReader& in);
  Status HandleRelation(WireReader& in);

  int64_t position_;
  /// From a transaction's first message to its last. Reading may stop just after the first.
  std::optional<Change> transaction_;
  bool handed_over_part_ = false;
  uint32_t just_described_ = 0;  ///< The table, if nothing but descriptions has followed.
  int64_t bytes_ = 0;            ///< Like the next, of the present Read.
  std::chrono::steady_clock::time_point began_;
  /// The server describes a table once for each connection, and again when it changes.
  std::map<uint32_t, RelationMessage> relations_;
  std::multimap<uint32_t, std::unique_ptr<ChangeDecoder>> decoders_;
};

}  // namespace lakefeed::db::postgres
