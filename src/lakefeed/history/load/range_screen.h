#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "lakefeed/history/index/key_index.h"
#include "lakefeed/history/load/session.h"

namespace lakefeed::history {

/// Spares a slow link the key list. The server sums up the keys and versions of each range of the
/// key, and only ranges whose digest differs from the last load's are listed.
///
/// Digests cost the server a scan, so they are first taken after a list that arrived slowly, and
/// are left out for more and more loads each time that they save no time. A source's quick
/// digest of the whole table is always taken.
class RangeScreen {
 public:
  /// The session's plan must go by version, and the index's versions must be trusted.
  RangeScreen(const Session& session, const IndexFacts& facts);

  /// Compares digests, if the last load left any.
  Status Begin();

  /// Whether only the keys in `dirty()` need to be listed.
  bool narrows() const { return narrows_; }
  const db::KeyRanges& dirty() const { return dirty_; }
  bool IsDirty(std::string_view encoded_key) const;
  /// The source's rows, if it narrows.
  int64_t rows() const { return rows_; }

  /// What the next load should be given, after listing the keys took `seconds`.
  Result<std::string> End(double seconds);

 private:
  Result<std::optional<db::RangeDigests>> Take(std::optional<int> shift) const;
  void FindDirty(const db::RangeDigests& before, const db::RangeDigests& now);
  bool IsQuick() const;
  bool WorthStarting(double list_seconds) const;
  std::string Save() const;

  const Session& session_;
  DigestUse use_;
  int64_t rows_;
  std::optional<db::RangeDigests> digests_;
  int64_t list_ms_ = 0;       ///< What the whole list took.
  int64_t listed_at_ms_ = 0;  ///< And when.
  int64_t misses_ = 0;        ///< How often in a row digests saved no time.
  int64_t pause_ = 0;         ///< The loads still to go without them.
  std::optional<double> digest_seconds_;
  bool narrows_ = false;
  db::KeyRanges dirty_;
};

}  // namespace lakefeed::history
