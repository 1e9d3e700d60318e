#include "lakefeed/delta/changes/reader.h"

#include <algorithm>
#include <bit>
#include <tuple>
#include <utility>

#include "lakefeed/core/calendar.h"
#include "lakefeed/core/outage.h"
#include "lakefeed/delta/changes/copies.h"
#include "lakefeed/delta/changes/lineage.h"
#include "lakefeed/delta/changes/weights.h"
#include "lakefeed/delta/scan/conform.h"
#include "lakefeed/delta/scan/deletion_vector.h"
#include "lakefeed/delta/scan/row_groups.h"

namespace lakefeed::delta {
namespace {

constexpr int kFeedColumns = 3;

/// The feed's columns for rows that all changed alike. `types` may already be known.
Result<arrow::ArrayVector> FeedColumns(ArrayPtr types, Sign sign, int64_t version, int64_t time_ms,
                                       int64_t rows) {
  arrow::ArrayVector columns = {std::move(types), nullptr, nullptr};
  const int64_t micros = 1000 * std::clamp(time_ms, kMinMicros / 1000, kMaxMicros / 1000);
  const arrow::ScalarVector values = {
      std::make_shared<arrow::StringScalar>(sign == Sign::kPlus ? "insert" : "delete"),
      std::make_shared<arrow::Int64Scalar>(version),
      std::make_shared<arrow::TimestampScalar>(micros, InstantType())};
  for (size_t i = 0; i < columns.size(); ++i) {
    if (!columns[i])
      ARROW_RETURN_NOT_OK(arrow::MakeArrayFromScalar(*values[i], rows).Value(&columns[i]));
  }
  return columns;
}

/// The rows that `gone` has deleted and `live` has not. Both are states of one file.
Result<RowSet> LiveOnlyIn(const Table& table, const DataFile& live, const DataFile& gone) {
  ARROW_ASSIGN_OR_RAISE(const int64_t rows, CountRows(table, live));
  ARROW_ASSIGN_OR_RAISE(const RowSet absent, ReadDeletedRows(*table.storage(), live, rows));
  ARROW_ASSIGN_OR_RAISE(const RowSet deleted, ReadDeletedRows(*table.storage(), gone, rows));
  RowSet only(rows);
  for (int64_t i = 0; i < std::ssize(deleted.words()); ++i) {
    for (uint64_t word = deleted.words()[i] & ~absent.words()[i]; word != 0; word &= word - 1)
      only.Insert((64 * i) + std::countr_zero(word));
  }
  return only;
}

/// `failure`, or a clearer error if a file of the change has been vacuumed or outgrown its columns.
Status Explained(const Era& era, const FileChange& change, const Status& failure) {
  const Table& table = era.last;
  if (IsOutageOrStop(failure)) return failure;
  Names paths = {change.file().DecodedPath()};
  for (const auto& file : {change.before, change.after}) {
    if (!file || !file->deletion_vector) continue;
    if (const auto path = DeletionVectorPath(*file->deletion_vector)) paths.push_back(*path);
  }
  for (const std::string& path : paths) {
    if (IsKind(table.storage()->Stat(path).status(), ErrorKind::kNotFound))
      return ChangesAreGone(table, change.version, path + " has been vacuumed");
  }
  if (era.narrowed_in < change.version) return failure;
  return Fail(ErrorKind::kData,
              "version {} of {} narrowed a column, and rows that changed in version {} do not fit "
              "it; start again from a snapshot",
              era.narrowed_in.value_or(0), table.location(), change.version);
}

/// Sorts a file near its rewritten copy: by partition, then by the least value of its first column.
std::pair<TextPairs, Json> PlaceOf(const DataFile& file) {
  TextPairs partition = file.partition_values;
  std::ranges::sort(partition);
  const Json stats = ParseJson(file.stats);
  const Json& least = Member(stats, "minValues");
  const bool known = least.is_object() && !least.empty() && least.front().is_primitive();
  return {std::move(partition), known ? least.front() : Json()};
}

}  // namespace

Result<std::shared_ptr<const ChangeReader>> ChangeReader::Make(ChangePlan plan,
                                                               const Selection& selection,
                                                               const Budget& budget,
                                                               Context& context) {
  const std::shared_ptr<ChangeReader> reader(new ChangeReader(std::move(plan), budget));
  reader->lineage_ = TraceColumns(reader->plan_.eras, context);
  ARROW_RETURN_NOT_OK(reader->Select(selection));
  std::erase_if(reader->plan_.changes, [&](const FileChange& change) {
    // Statistics may leave out the rows that a vector has deleted, so both states count.
    return std::ranges::none_of(std::array{&change.before, &change.after}, [&](const auto* file) {
      return *file &&
             MayMatch(reader->plan_.eras.back().last.snapshot(), **file, reader->SkipBy(change));
    });
  });
  return reader;
}

Status ChangeReader::Select(const Selection& selection) {
  const SchemaPtr& table = plan_.eras.back().last.schema();
  const arrow::FieldVector feed = {
      arrow::field(selection.prefix + kChangeTypeColumn, arrow::utf8()),
      arrow::field(selection.prefix + kCommitVersionColumn, arrow::int64()),
      arrow::field(selection.prefix + kCommitTimeColumn, InstantType())};
  const Names feed_names = arrow::Schema(feed).field_names();
  Names names = selection.columns.empty() ? table->field_names() : selection.columns;
  std::erase_if(names, [&](const std::string& name) {
    return FindName(feed_names, name) && !FindName(table->field_names(), name);
  });
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr wanted, SelectFields(table, names));
  // Older rows can be NULL where the last version allows none.
  arrow::FieldVector all = table->fields();
  arrow::FieldVector fields;
  for (const FieldPtr& field : wanted->fields()) {
    if (FindName(feed_names, field->name())) {
      return Fail(ErrorKind::kUsage,
                  "the table has a column of its own named '{}'; leave it out with --columns, or "
                  "rename the feed's columns with --prefix",
                  field->name());
    }
    chosen_.push_back(static_cast<int>(std::ranges::find(all, field) - all.begin()));
    fields.push_back(plan_.eras.size() > 1 ? field->WithNullable(true) : field);
  }
  data_schema_ = arrow::schema(fields);
  fields.insert(fields.end(), feed.begin(), feed.end());
  schema_ = arrow::schema(std::move(fields));
  all.insert(all.end(), feed.begin(), feed.end());
  all_ = arrow::schema(std::move(all));
  needed_ = chosen_;
  if (selection.where.empty()) return Status::OK();
  auto filter = expr::Expression::Predicate(selection.where, {{{}, table}});
  filters_feed_columns_ = !filter.ok();
  if (!filter.ok()) filter = expr::Expression::Predicate(selection.where, {{{}, all_}});
  ARROW_RETURN_NOT_OK(filter.status());
  for (const int column : filter->inputs()) {
    if (column < table->num_fields() && !Contains(needed_, column)) needed_.push_back(column);
  }
  filter_ = *filter;
  return Status::OK();
}

Filter ChangeReader::SkipBy(const FileChange& change) const {
  return !filters_feed_columns_ && change.era + 1 == plan_.eras.size() ? filter_ : Filter();
}

std::vector<ChangeReader::Piece> ChangeReader::Pieces() const {
  std::vector<Piece> pieces;
  for (const FileChange& change : plan_.changes) {
    if (change.MayDelete()) pieces.push_back({&change, Sign::kMinus});
    if (change.MayInsert()) {
      pieces.push_back(
          {&change, change.is_change_data ? std::nullopt : std::optional(Sign::kPlus)});
    }
  }
  std::ranges::sort(pieces, {}, [](const Piece& piece) {
    return std::tuple(piece.change->version, piece.sign, piece.change);
  });
  return pieces;
}

Result<NextStream> ChangeReader::OpenStored(const Piece& piece, const SchemaPtr& stored) const {
  const FileChange& change = *piece.change;
  const Table& table = plan_.eras[change.era].last;
  if (!change.before || !change.after)
    return RowGroupsOf(table, change.file(), stored, budget_, SkipBy(change));
  ARROW_ASSIGN_OR_RAISE(RowSet rows, piece.sign == Sign::kMinus
                                         ? LiveOnlyIn(table, *change.before, *change.after)
                                         : LiveOnlyIn(table, *change.after, *change.before));
  if (rows.Count() == 0) return NextStream([] { return ReaderPtr(); });
  return RowGroupsAt(table, change.file(), stored, std::move(rows), budget_, SkipBy(change));
}

Result<NextStream> ChangeReader::Open(const Piece& piece, const SchemaPtr& out) const {
  const size_t era = piece.change->era;
  arrow::FieldVector stored;
  for (const int column : needed_) {
    if (lineage_[era][column]) stored.push_back(lineage_[era][column]);
  }
  if (!piece.sign) stored.push_back(arrow::field(kChangeTypeColumn, arrow::utf8()));
  auto opened = OpenStored(piece, arrow::schema(std::move(stored)));
  if (!opened.ok()) return Explained(plan_.eras[era], *piece.change, opened.status());
  return NextStream([this, piece, out, groups = std::move(*opened)]() -> Result<ReaderPtr> {
    ARROW_ASSIGN_OR_RAISE(const ReaderPtr group, groups());
    if (!group) return nullptr;
    return MakeReader(out, [this, piece, out, group]() -> Result<BatchPtr> {
      const auto batch = group->Next();
      if (!batch.ok())
        return Explained(plan_.eras[piece.change->era], *piece.change, batch.status());
      return *batch ? Shape(piece, *batch, out) : nullptr;
    });
  });
}

Result<BatchPtr> ChangeReader::Shape(const Piece& piece, const BatchPtr& stored,
                                     const SchemaPtr& out) const {
  const FileChange& change = *piece.change;
  const int64_t rows = stored->num_rows();
  arrow::ArrayVector all(all_->num_fields() - kFeedColumns);
  int next = 0;
  for (const int column : needed_) {
    all[column] = lineage_[change.era][column] ? stored->column(next++)
                                               : std::make_shared<arrow::NullArray>(rows);
    if (change.era + 1 == plan_.eras.size()) continue;
    ARROW_ASSIGN_OR_RAISE(all[column],
                          ConformStored(all[column], all_->field(column)->type(), Mapping::kNone));
  }
  arrow::ArrayVector columns;
  for (const int column : chosen_) columns.push_back(all[column]);
  if (out == schema_) {
    ARROW_ASSIGN_OR_RAISE(
        const arrow::ArrayVector feed,
        FeedColumns(piece.sign ? nullptr : stored->column(next), piece.sign.value_or(Sign::kPlus),
                    change.version, change.time_ms, rows));
    all.insert(all.end(), feed.begin(), feed.end());
    columns.insert(columns.end(), feed.begin(), feed.end());
  }
  const BatchPtr batch = arrow::RecordBatch::Make(out, rows, std::move(columns));
  if (!filter_) return batch;
  all.resize(all_->num_fields());
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr passes, filter_->Evaluate(all, rows));
  return KeepRowsWhere(batch, *passes);
}

// The threads end before `self` goes, since the reader's streams hold it.
ReaderPtr ChangeReader::Stream(std::vector<Piece> pieces, const SchemaPtr& out,
                               int64_t buffer_bytes) const {
  const size_t count = pieces.size();
  NextStream groups = GroupsInTurn(
      count,
      [self = shared_from_this(), pieces = std::move(pieces), out](size_t index) {
        return self->Open(pieces[index], out);
      },
      plan_.eras.back().last.storage()->is_remote());
  if (count == 0) return OneAfterAnother(out, std::move(groups));
  return ReadInOrder(out, std::move(groups), budget_.workers(), buffer_bytes);
}

ReaderPtr ChangeReader::Read() const {
  return Stream(Pieces(), schema_, budget_.shared_table_bytes());
}

ReaderPtr ChangeReader::Marked(ReaderPtr rows, Sign sign, int64_t version, int64_t time_ms) const {
  return MakeReader(schema_, [=, schema = schema_, rows = std::move(rows)]() -> Result<BatchPtr> {
    ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, rows->Next());
    if (!batch) return nullptr;
    ARROW_ASSIGN_OR_RAISE(const arrow::ArrayVector feed,
                          FeedColumns(nullptr, sign, version, time_ms, batch->num_rows()));
    arrow::ArrayVector columns = batch->columns();
    columns.insert(columns.end(), feed.begin(), feed.end());
    return arrow::RecordBatch::Make(schema, batch->num_rows(), std::move(columns));
  });
}

Result<std::function<ReaderPtr()>> ChangeReader::Net(int64_t version, int64_t time_ms,
                                                     Context& context) const {
  if (filters_feed_columns_)
    return Fail(ErrorKind::kUsage, "with --net, --where can use only the table's own columns");
  std::map<std::optional<Sign>, std::vector<Piece>> by_sign;
  for (const Piece& piece : Pieces()) by_sign[piece.sign].push_back(piece);
  const auto self = shared_from_this();
  if (by_sign.size() == 1 && by_sign.begin()->first) {
    return [=, this, only = *by_sign.begin()] {
      return self->Marked(Stream(only.second, data_schema_, budget_.shared_table_bytes()),
                          only.first.value_or(Sign::kPlus), version, time_ms);
    };
  }
  const auto stream = [&](Sign sign) {
    std::multimap<std::pair<TextPairs, Json>, Piece> placed;
    for (const Piece& piece : by_sign[sign]) placed.emplace(PlaceOf(piece.change->file()), piece);
    std::vector<Piece> pieces;
    for (const auto& [place, piece] : placed) pieces.push_back(piece);
    return Stream(std::move(pieces), data_schema_, budget_.shared_table_bytes() / 2);
  };
  context.progress().Begin("Netting", 0);
  const auto netter = std::make_shared<Netter>(data_schema_, budget_);
  ARROW_RETURN_NOT_OK(
      AddWithoutCopies(stream(Sign::kMinus), stream(Sign::kPlus), budget_, context, *netter));
  const int count = data_schema_->num_fields();
  const auto add_change_data = [&](const BatchPtr& batch) {
    ARROW_RETURN_NOT_OK(context.cancellation().Check());
    ARROW_ASSIGN_OR_RAISE(const auto weights, WeightsOf(batch->column(count), kChangeTypeColumn));
    arrow::ArrayVector columns = batch->columns();
    columns.resize(count);
    return netter->Add(arrow::RecordBatch::Make(data_schema_, batch->num_rows(), columns), weights);
  };
  ARROW_RETURN_NOT_OK(ForEachBatch(
      *Stream(by_sign[std::nullopt], schema_, budget_.shared_table_bytes()), add_change_data));
  ARROW_RETURN_NOT_OK(netter->Cancel(context.cancellation()));
  return [=] {
    const auto open = [=](size_t side) -> Result<NextStream> {
      const auto sign = static_cast<Sign>(side);
      return NextStream(
          [rows = self->Marked(netter->Read(sign), sign, version, time_ms)]() mutable {
            return std::exchange(rows, nullptr);
          });
    };
    return OneAfterAnother(self->schema_, GroupsInTurn(2, open, /*ahead=*/false));
  };
}

}  // namespace lakefeed::delta
