#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "lakefeed/core/error.h"
#include "lakefeed/db/postgres/wire.h"

// The parts of pgoutput's messages: "Logical Replication Message Formats" in PostgreSQL's manual.
namespace lakefeed::db::postgres {

/// The server's times count from 2000-01-01.
constexpr int64_t kEpochGapMicros = 946'684'800'000'000;

Status MalformedMessage();

/// What the replication protocol sends: one of pgoutput's messages, or a keepalive.
struct StreamMessage {
  std::string_view body;  ///< Empty if there is none.
  /// Set by a keepalive: every transaction before it has been sent.
  int64_t sent_position = 0;
};

/// The body points into `data`.
Result<StreamMessage> ParseStreamMessage(std::string_view data);

/// A table's columns as they were when the changes that follow were made.
struct RelationMessage {
  struct Column {
    std::string name;
    uint32_t type = 0;
    bool in_identity = false;
  };

  uint32_t oid = 0;
  std::vector<Column> columns;
};

Result<RelationMessage> ParseRelation(WireReader& in);

struct Cell {
  enum class Form : char { kNull = 'n', kUnchanged = 'u', kText = 't', kBinary = 'b' };

  Form form = Form::kNull;
  std::string_view bytes;

  bool has_value() const { return form == Form::kText || form == Form::kBinary; }
  bool operator==(const Cell&) const = default;
};

using Tuple = std::vector<Cell>;

/// The cells point into the reader's bytes.
Status ParseTuple(WireReader& in, Tuple& tuple);

/// The inverse of ParseTuple.
std::string FormatTuple(const Tuple& tuple);

template <typename T>
void PutBigEndian(std::string& out, T value) {
  value = arrow::bit_util::ToBigEndian(value);
  out.append(reinterpret_cast<const char*>(&value), sizeof(T));
}

}  // namespace lakefeed::db::postgres
