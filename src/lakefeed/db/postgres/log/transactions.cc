#include "lakefeed/db/postgres/log/transactions.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace lakefeed::db::postgres {
namespace {

template <typename Map>
auto ValuesAt(Map& map, uint32_t oid) {
  const auto [begin, end] = map.equal_range(oid);
  return std::ranges::subrange(begin, end) | std::views::values;
}

}  // namespace

Status TransactionReader::Read(std::span<LogReader> readers, const LogLimits& limits,
                               const NextMessage& next) {
  decoders_.clear();
  for (LogReader& reader : readers) {
    const uint32_t oid = As<PublishedTable>(*reader.table).oid;
    ARROW_ASSIGN_OR_RAISE(auto decoder, ChangeDecoder::Make(reader, limits.batch_bytes));
    if (relations_.contains(oid)) decoder->SetRelation(relations_[oid]);
    decoders_.emplace(oid, std::move(decoder));
  }
  bytes_ = 0;
  began_ = std::chrono::steady_clock::now();
  while (handed_over_part_ || !ShouldStop(readers, limits)) {
    ARROW_ASSIGN_OR_RAISE(const StreamMessage message, next());
    if (!message.body.empty()) ARROW_RETURN_NOT_OK(Handle(message.body));
    if (!transaction_) position_ = std::max(position_, message.sent_position);
  }
  for (const auto& decoder : decoders_ | std::views::values) ARROW_RETURN_NOT_OK(decoder->Flush());
  decoders_.clear();
  for (LogReader& reader : readers) {
    if (!reader.stuck) reader.position = std::max(reader.position, position_);
  }
  return Status::OK();
}

bool TransactionReader::ShouldStop(std::span<const LogReader> readers,
                                   const LogLimits& limits) const {
  return (limits.position && position_ >= *limits.position) || bytes_ >= limits.bytes ||
         (limits.time && std::chrono::steady_clock::now() - began_ >= *limits.time) ||
         std::ranges::any_of(readers, &LogReader::stuck);
}

Status TransactionReader::Handle(std::string_view message) {
  WireReader in(message.substr(1));
  if (message[0] != 'R' && message[0] != 'Y') just_described_ = 0;
  switch (message[0]) {
    case 'B':
      return HandleBegin(in);
    case 'C':
      in.Number<uint8_t>();  // Flags.
      in.Number<int64_t>();  // Where the commit begins; its end follows.
      position_ = std::max(position_, in.Number<int64_t>());
      transaction_.reset();
      handed_over_part_ = false;
      break;
    case 'R':
      return HandleRelation(in);
    case 'I':
    case 'U':
    case 'D':
      bytes_ += std::ssize(message);
      if (message[0] == 'I') return HandleRow(ChangeKind::kInsert, in);
      return HandleRow(message[0] == 'U' ? ChangeKind::kUpdate : ChangeKind::kDelete, in);
    case 'T':
      return HandleTruncate(in);
    default:  // Types and origins.
      break;
  }
  return in.ok() ? Status::OK() : MalformedMessage();
}

Status TransactionReader::HandleBegin(WireReader& in) {
  const auto position = in.Number<int64_t>();
  const auto micros = in.Number<int64_t>();
  if (micros > INT64_MAX - kEpochGapMicros) return MalformedMessage();
  transaction_ = {position, micros + kEpochGapMicros, in.Number<uint32_t>()};
  // Transactions come in the order of their commits, so all before this one's have been read.
  position_ = std::max(position_, position);
  return in.ok() ? Status::OK() : MalformedMessage();
}

Status TransactionReader::HandleRelation(WireReader& in) {
  ARROW_ASSIGN_OR_RAISE(const RelationMessage relation, ParseRelation(in));
  for (const auto& decoder : ValuesAt(decoders_, relation.oid)) decoder->SetRelation(relation);
  // A partition is described right after the table that it is published as.
  for (const auto& decoder : ValuesAt(decoders_, std::exchange(just_described_, relation.oid))) {
    if (transaction_) decoder->NotePartition(relation.oid, *transaction_);
  }
  relations_[relation.oid] = relation;
  return Status::OK();
}

Status TransactionReader::HandleRow(ChangeKind kind, WireReader& in) {
  if (!transaction_) return MalformedMessage();
  handed_over_part_ = true;
  transaction_->kind = kind;
  for (const auto& decoder : ValuesAt(decoders_, in.Number<uint32_t>())) {
    WireReader own = in;
    ARROW_RETURN_NOT_OK(decoder->Add(*transaction_, own));
  }
  return Status::OK();
}

Status TransactionReader::HandleTruncate(WireReader& in) {
  if (!transaction_) return MalformedMessage();
  handed_over_part_ = true;
  const auto tables = in.Number<uint32_t>();
  in.Number<uint8_t>();  // Options.
  for (uint32_t i = 0; i < tables && in.ok(); ++i) {
    for (const auto& decoder : ValuesAt(decoders_, in.Number<uint32_t>()))
      ARROW_RETURN_NOT_OK(decoder->Truncate(*transaction_));
  }
  return in.ok() ? Status::OK() : MalformedMessage();
}

}  // namespace lakefeed::db::postgres
