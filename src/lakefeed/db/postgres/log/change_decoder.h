#pragma once

#include <memory>
#include <string>
#include <vector>

#include "lakefeed/db/batch_builder.h"
#include "lakefeed/db/postgres/decoder.h"
#include "lakefeed/db/postgres/log/layout.h"

namespace lakefeed::db::postgres {

/// Turns one table's messages into batches for its reader. At a change that it cannot decode, it
/// marks the reader as stuck, and takes nothing more.
class ChangeDecoder {
 public:
  /// `reader` must outlive the decoder.
  static Result<std::unique_ptr<ChangeDecoder>> Make(LogReader& reader, int64_t batch_bytes);
  ChangeDecoder(LogReader& reader, BatchBuilder batch);

  /// Says how the changes that follow are laid out.
  void SetRelation(const RelationMessage& relation);

  /// Says that the transaction's next change is to this partition of the table.
  void NotePartition(uint32_t oid, const Change& transaction);

  /// `in` is an insert, update or delete message after the table's id.
  Status Add(Change change, WireReader& in);
  Status Truncate(Change change);
  Status Flush();

 private:
  bool Wants(const Change& change) const;
  void GiveUp(const Change& change);

  /// False if the change lacks its key, or has a value that cannot be read.
  Result<bool> AddRows(Change change, bool has_old);
  void TakeUnchangedFromOld();
  bool HasKey(const Tuple& tuple) const;
  Result<bool> AddRow(const Change& change, const Tuple& tuple);
  /// Leaves the binary form in `scratch_`.
  bool ParseText(size_t column, std::string_view text);
  Status AddValue(size_t column, const Cell& cell, bool& readable);

  LogReader& reader_;
  const PublishedTable& table_;
  BatchBuilder batch_;
  std::vector<std::unique_ptr<Decoder>> binary_decoders_;
  std::vector<std::unique_ptr<Decoder>> text_decoders_;
  std::vector<bool> is_key_;
  Layout layout_;  ///< Of width zero while the changes cannot be decoded.
  std::vector<Change> changes_;
  std::vector<Omission> omissions_;
  Tuple old_;
  Tuple new_;
  Tuple inputs_;
  std::string scratch_;
};

}  // namespace lakefeed::db::postgres
