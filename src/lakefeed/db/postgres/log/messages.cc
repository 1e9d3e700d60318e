#include "lakefeed/db/postgres/log/messages.h"

namespace lakefeed::db::postgres {
namespace {

std::string TakeString(WireReader& in) {
  std::string text;
  for (auto c = in.Number<uint8_t>(); c != 0; c = in.Number<uint8_t>()) {
    text += static_cast<char>(c);
  }
  return text;
}

}  // namespace

Status MalformedMessage() {
  return Fail(ErrorKind::kInterrupted, "PostgreSQL's replication data is cut short or malformed");
}

Result<StreamMessage> ParseStreamMessage(std::string_view data) {
  WireReader in(data);
  const auto tag = in.Number<uint8_t>();
  const auto position = in.Number<int64_t>();
  in.Number<int64_t>();  // The end of the log in a 'w' message, and the clock in a keepalive.
  if (tag == 'k' && in.ok()) return StreamMessage{.sent_position = position};
  in.Number<int64_t>();  // The clock.
  if (tag != 'w' || !in.ok() || in.done()) return MalformedMessage();
  return StreamMessage{.body = in.rest()};
}

Result<RelationMessage> ParseRelation(WireReader& in) {
  RelationMessage relation{.oid = in.Number<uint32_t>()};
  TakeString(in);        // The schema.
  TakeString(in);        // The name.
  in.Number<uint8_t>();  // The kind of replica identity.
  relation.columns.resize(in.Number<uint16_t>());
  for (RelationMessage::Column& column : relation.columns) {
    column.in_identity = (in.Number<uint8_t>() & 1U) != 0;
    column.name = TakeString(in);
    column.type = in.Number<uint32_t>();
    in.Number<int32_t>();  // The type's modifier.
  }
  if (!in.ok()) return MalformedMessage();
  return relation;
}

Status ParseTuple(WireReader& in, Tuple& tuple) {
  tuple.resize(in.Number<uint16_t>());
  for (Cell& cell : tuple) {
    cell = {static_cast<Cell::Form>(in.Number<uint8_t>())};
    if (cell.has_value()) {
      cell.bytes = in.Bytes(in.Number<uint32_t>());
    } else if (cell.form != Cell::Form::kNull && cell.form != Cell::Form::kUnchanged) {
      return MalformedMessage();
    }
  }
  return in.ok() ? Status::OK() : MalformedMessage();
}

std::string FormatTuple(const Tuple& tuple) {
  std::string out;
  PutBigEndian(out, static_cast<uint16_t>(tuple.size()));
  for (const Cell& cell : tuple) {
    out += static_cast<char>(cell.form);
    if (!cell.has_value()) continue;
    PutBigEndian(out, static_cast<uint32_t>(cell.bytes.size()));
    out += cell.bytes;
  }
  return out;
}

}  // namespace lakefeed::db::postgres
