#include "lakefeed/db/postgres/log/change_decoder.h"

#include <algorithm>
#include <utility>

#include "lakefeed/db/postgres/log/text_values.h"

namespace lakefeed::db::postgres {
namespace {

constexpr int64_t kBytesPerValue = 8;

const PublishedTable& TableOf(const LogReader& reader) { return As<PublishedTable>(*reader.table); }

/// The type as which a column's text is parsed. Text that is stored as binary is not parsed.
Wire PrintedAs(const PublishedTable& table, size_t column) {
  const Wire wire = table.selections[column].wire;
  const int index = table.request.columns[column].scan.column;
  return wire == Wire::kBytes && index >= 0 ? table.attributes[index].type.wire : wire;
}

}  // namespace

Result<std::unique_ptr<ChangeDecoder>> ChangeDecoder::Make(LogReader& reader, int64_t batch_bytes) {
  const PublishedTable& table = TableOf(reader);
  ScanRequest request{.batch_bytes = batch_bytes};
  for (const LogColumn& column : table.request.columns) request.columns.push_back(column.scan);
  if (!table.derivation.sql.empty()) request.columns.push_back({0, arrow::binary()});
  ARROW_ASSIGN_OR_RAISE(BatchBuilder batch, BatchBuilder::Make(request));
  return std::make_unique<ChangeDecoder>(reader, std::move(batch));
}

ChangeDecoder::ChangeDecoder(LogReader& reader, BatchBuilder batch)
    : reader_(reader), table_(TableOf(reader)), batch_(std::move(batch)) {
  for (size_t i = 0; i < table_.selections.size(); ++i) {
    Selection selection = table_.selections[i];
    is_key_.push_back(Contains(table_.request.key, static_cast<int>(i)));
    const bool unreadable = selection.wire == Wire::kPrinted;
    binary_decoders_.push_back(unreadable ? nullptr : MakeDecoder(selection, batch_.column(i)));
    if (selection.wire == Wire::kUuid || selection.wire == Wire::kJsonb)
      selection.wire = Wire::kText;
    text_decoders_.push_back(unreadable ? nullptr : MakeDecoder(selection, batch_.column(i)));
  }
  if (!table_.derivation.sql.empty()) {
    binary_decoders_.push_back(MakeDecoder({.wire = Wire::kBytes}, batch_.column(is_key_.size())));
  }
}

void ChangeDecoder::SetRelation(const RelationMessage& relation) {
  layout_ = MatchLayout(table_, relation, reader_.lenient).value_or(Layout());
}

bool ChangeDecoder::Wants(const Change& change) const {
  return !reader_.stuck && change.position >= reader_.position;
}

void ChangeDecoder::GiveUp(const Change& change) {
  reader_.stuck = true;
  reader_.position = change.position;
}

// A partition that has come and gone took its rows along, and the log does not say so.
void ChangeDecoder::NotePartition(uint32_t oid, const Change& transaction) {
  if (!table_.partitioned || reader_.lenient || !Wants(transaction)) return;
  if (!Contains(table_.member_oids, std::to_string(oid))) GiveUp(transaction);
}

Status ChangeDecoder::Add(Change change, WireReader& in) {
  if (!Wants(change)) return Status::OK();
  auto tag = static_cast<char>(in.Number<uint8_t>());
  const bool has_old = tag != 'N';
  if (has_old) ARROW_RETURN_NOT_OK(ParseTuple(in, old_));
  if (change.kind != ChangeKind::kDelete) {
    if (has_old) tag = static_cast<char>(in.Number<uint8_t>());
    if (tag != 'N') return MalformedMessage();
    ARROW_RETURN_NOT_OK(ParseTuple(in, new_));
  }
  ARROW_ASSIGN_OR_RAISE(const bool decoded, layout_.width > 0 ? AddRows(change, has_old) : false);
  if (!decoded) GiveUp(change);
  return batch_.full() ? Flush() : Status::OK();
}

Result<bool> ChangeDecoder::AddRows(Change change, bool has_old) {
  if (has_old && !HasKey(old_)) return false;
  if (change.kind == ChangeKind::kDelete) return has_old ? AddRow(change, old_) : false;
  if (has_old) TakeUnchangedFromOld();
  if (!HasKey(new_)) return false;
  const auto differs = [&](int key) {
    return old_[layout_.columns[key]] != new_[layout_.columns[key]];
  };
  if (has_old && std::ranges::any_of(table_.request.key, differs)) {
    change.kind = ChangeKind::kDelete;
    ARROW_ASSIGN_OR_RAISE(const bool decoded, AddRow(change, old_));
    if (!decoded) return false;
    change.kind = ChangeKind::kMove;
  }
  return AddRow(change, new_);
}

// An unchanged value is never NULL, so a NULL in the old row only means that it was not sent.
void ChangeDecoder::TakeUnchangedFromOld() {
  for (size_t i = 0; i < std::min(old_.size(), new_.size()); ++i) {
    if (new_[i].form == Cell::Form::kUnchanged && old_[i].has_value()) new_[i] = old_[i];
  }
}

bool ChangeDecoder::HasKey(const Tuple& tuple) const {
  return tuple.size() == layout_.width && std::ranges::all_of(table_.request.key, [&](int key) {
           return tuple[layout_.columns[key]].has_value();
         });
}

Result<bool> ChangeDecoder::AddRow(const Change& change, const Tuple& tuple) {
  const bool key_only = change.kind == ChangeKind::kDelete;
  bool readable = true;
  int64_t bytes = 0;
  for (size_t column = 0; column < is_key_.size(); ++column) {
    const int place = layout_.columns[column];
    const Cell cell = place < 0 || (key_only && !is_key_[column]) ? Cell() : tuple[place];
    bytes += kBytesPerValue + std::ssize(cell.bytes);
    ARROW_RETURN_NOT_OK(AddValue(column, cell, readable));
  }
  if (!table_.derivation.sql.empty()) {
    inputs_.clear();
    for (const int place : layout_.inputs) inputs_.push_back(place < 0 ? Cell() : tuple[place]);
    const std::string packed = FormatTuple(inputs_);
    bytes += std::ssize(packed);
    ARROW_RETURN_NOT_OK(binary_decoders_.back()->Append(packed));
  }
  batch_.EndRow(bytes);
  changes_.push_back(change);
  return readable;
}

bool ChangeDecoder::ParseText(size_t column, std::string_view text) {
  scratch_.clear();
  return text_decoders_[column] && TextToBinary(PrintedAs(table_, column),
                                                table_.selections[column].is_array, text, scratch_);
}

Status ChangeDecoder::AddValue(size_t column, const Cell& cell, bool& readable) {
  Status status;
  if (cell.form == Cell::Form::kBinary && binary_decoders_[column]) {
    status = binary_decoders_[column]->Append(cell.bytes);
  } else if (cell.form == Cell::Form::kText && ParseText(column, cell.bytes)) {
    status = text_decoders_[column]->Append(scratch_);
  } else {
    if (cell.has_value()) readable = false;
    if (cell.form == Cell::Form::kUnchanged) {
      omissions_.push_back({static_cast<int32_t>(changes_.size()), static_cast<int32_t>(column)});
    }
    return batch_.column(column).AppendNull();
  }
  if (status.ok() || !IsKind(status, ErrorKind::kData)) return status;
  return batch_.AppendMisfit(column, status.message());
}

Status ChangeDecoder::Truncate(Change change) {
  if (!Wants(change)) return Status::OK();
  ARROW_RETURN_NOT_OK(Flush());
  change.kind = ChangeKind::kTruncate;
  return reader_.take({.changes = {change}});
}

Status ChangeDecoder::Flush() {
  if (changes_.empty()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(SourceBatch values, batch_.Finish());
  return reader_.take(
      {std::move(values), std::exchange(changes_, {}), std::exchange(omissions_, {})});
}

}  // namespace lakefeed::db::postgres
