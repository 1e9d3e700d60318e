#include "lakefeed/history/log/earlier_rows.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "lakefeed/core/calendar.h"
#include "lakefeed/core/value_text.h"
#include "lakefeed/db/change_log.h"
#include "lakefeed/delta/scan/file_reader.h"
#include "lakefeed/expr/text_literal.h"
#include "lakefeed/history/format/columns.h"
#include "lakefeed/history/views/row_space.h"

namespace lakefeed::history {
namespace {

constexpr size_t kMostListedKeys = 2000;
constexpr size_t kKeysPerFetch = 4096;

std::vector<int> Range(int begin, size_t count) {
  std::vector<int> positions(count);
  std::iota(positions.begin(), positions.end(), begin);
  return positions;
}

/// A filter by which to skip files and row groups that have none of the keys, if one can be had.
Result<delta::Filter> FilterFor(const Session& session, const Names& keys) {
  ARROW_ASSIGN_OR_RAISE(const BatchPtr decoded, DecodeKeys(keys, session.plan.key_schema));
  const arrow::Array& leading = *decoded->column(0);
  const bool text = leading.type_id() == arrow::Type::STRING;
  if (!text && !arrow::is_integer(leading.type_id())) return delta::Filter();
  Names values;
  for (int64_t row = 0; row < leading.length(); ++row) values.push_back(ValueText(leading, row));
  const auto [least, most] = std::ranges::minmax(values, [&](const auto& a, const auto& b) {
    return text ? a < b : ParseNumber<int64_t>(a) < ParseNumber<int64_t>(b);
  });
  const bool listed = values.size() <= kMostListedKeys;
  if (!listed) values = {least, most};
  for (std::string& value : values) {
    if (text) value = expr::TextLiteral(value);
  }
  const std::string name = Quote(decoded->column_name(0), '`');
  return delta::MakeFilter(session.table.snapshot(),
                           listed ? fmt::format("{} IN ({})", name, Join(values))
                                  : fmt::format("{} BETWEEN {}", name, Join(values, " AND ")))
      .ValueOr(std::nullopt);
}

class StoredRowFinder {
 public:
  StoredRowFinder(const Session& session, const Names& keys)
      : session_(session), key_(session.plan.settings.key), keys_(keys) {
    // Rows from before a change of key are not current, whatever their key.
    const auto& former = session.plan.settings.former_keys;
    const Newest none{.micros = former.empty() ? kMinMicros - 1 : former.back().until_micros - 1};
    for (const std::string& key : keys) newest_.emplace(key, none);
  }

  // Files are taken newest first, so once every key has been seen the older ones can be skipped.
  Status Locate() {
    const delta::Snapshot& snapshot = session_.table.snapshot();
    ARROW_ASSIGN_OR_RAISE(const delta::Filter has_keys, FilterFor(session_, keys_));
    delta::Filter is_newer;
    for (size_t file = snapshot.files.size(); file-- > 0;) {
      if (!delta::MayMatch(snapshot, snapshot.files[file], has_keys) ||
          !delta::MayMatch(snapshot, snapshot.files[file], is_newer)) {
        continue;
      }
      ARROW_RETURN_NOT_OK(Scan(file, {}, has_keys, [&](const Hit& hit) {
        if (hit.micros > hit.newest.micros) hit.newest = {hit.micros, file, !hit.deleted};
        return Status::OK();
      }));
      int64_t oldest = INT64_MAX;
      for (const auto& entry : newest_) oldest = std::min(oldest, entry.second.micros);
      if (oldest < kMinMicros) continue;
      if (session_.plan.settings.mirror) break;
      ARROW_ASSIGN_OR_RAISE(
          is_newer, delta::MakeFilter(snapshot, fmt::format("{} > TIMESTAMP '{}'", kTimestampColumn,
                                                            FormatInstant(oldest))));
    }
    return Status::OK();
  }

  Status Read(const Names& columns,
              const std::function<Status(std::string_view, const BatchPtr&)>& found) {
    std::map<size_t, Names> keys_by_file;
    for (const auto& [key, newest] : newest_) {
      if (newest.live) keys_by_file[newest.file].emplace_back(key);
    }
    for (const auto& [file, keys] : keys_by_file) {
      ARROW_ASSIGN_OR_RAISE(const delta::Filter has_keys, FilterFor(session_, keys));
      ARROW_RETURN_NOT_OK(Scan(file, columns, has_keys, [&](const Hit& hit) {
        if (!hit.newest.live || hit.micros != hit.newest.micros) return Status::OK();
        return found(hit.key, hit.batch.Slice(hit.row, 1));
      }));
    }
    return Status::OK();
  }

 private:
  struct Newest {
    int64_t micros = 0;
    size_t file = 0;
    bool live = false;
  };

  struct Hit {
    std::string_view key;
    Newest& newest;
    const arrow::RecordBatch& batch;
    int64_t row;
    int64_t micros;
    bool deleted;
  };

  Status Scan(size_t file, const Names& columns, const delta::Filter& skip_by,
              const std::function<Status(const Hit&)>& body) {
    const delta::Table& table = session_.table;
    const bool mirror = session_.plan.settings.mirror;
    Names names = mirror ? Names() : Names{kTimestampColumn, kDeletedColumn, kFullLoadColumn};
    names.insert(names.end(), key_.begin(), key_.end());
    std::ranges::copy_if(columns, std::back_inserter(names), [&](const std::string& name) {
      return table.schema()->GetFieldByName(name) != nullptr;
    });
    ARROW_ASSIGN_OR_RAISE(const SchemaPtr fields, delta::SelectFields(table.schema(), names));
    ARROW_ASSIGN_OR_RAISE(const ReaderPtr batches,
                          delta::ReadFile(table, table.snapshot().files[file], fields,
                                          session_.workspace.budget, skip_by));
    return ForEachBatch(*batches, [&](const BatchPtr& batch) {
      const EncodedKeys keys(ColumnsNamed(*batch, key_), batch->num_rows());
      for (int64_t row = 0; row < batch->num_rows(); ++row) {
        const auto wanted = newest_.find(keys[row]);
        if (wanted == newest_.end()) continue;
        ARROW_RETURN_NOT_OK(body({wanted->first, wanted->second, *batch, row,
                                  mirror ? 0 : SystemValues(*batch).Timestamp(row),
                                  !mirror && SystemValues(*batch).IsDeleted(row)}));
      }
      return session_.workspace.context.cancellation().Check();
    });
  }

  const Session& session_;
  const Names& key_;
  const Names& keys_;
  std::unordered_map<std::string_view, Newest> newest_;
};

}  // namespace

Result<EncodedKeys> StoredKeys(const Plan& plan, const db::SourceBatch& batch,
                               const std::vector<int>& positions) {
  db::SourceBatch keys;
  ARROW_ASSIGN_OR_RAISE(keys.rows, batch.rows->SelectColumns(positions));
  for (const db::Misfit& misfit : batch.misfits) {
    const auto place = std::ranges::find(positions, misfit.column);
    if (place == positions.end()) continue;
    keys.misfits.push_back({static_cast<int>(place - positions.begin()), misfit.row, misfit.what});
  }
  ARROW_ASSIGN_OR_RAISE(ShapedRows shaped, Shaper(plan, Shaper::Input::kSourceKeys).Shape(keys));
  return std::move(shaped.keys);
}

Status FetchPresentRows(
    const Session& session, const Plan& plan, const std::string& fingerprint, const Names& raw_keys,
    const std::vector<int>& columns,
    const std::function<Status(std::string_view, uint32_t, const BatchPtr&)>& found) {
  const Cancellation& stop = session.workspace.context.cancellation();
  const std::vector<db::ScanColumn> all = Shaper(plan, Shaper::Input::kSourceRows).scan_columns();
  const std::vector<db::ScanColumn> key = Shaper(plan, Shaper::Input::kSourceKeys).scan_columns();
  db::ScanRequest request{.columns = key, .batch_bytes = session.workspace.budget.batch_bytes()};
  for (const int column : columns) request.columns.push_back(all[column]);
  if (raw_keys.empty() ||
      std::ranges::count(request.columns, db::kFormerColumn, &db::ScanColumn::column) > 0)
    return Status::OK();
  request.columns.push_back({db::kRowVersion, arrow::int64()});
  db::Selector selector = session.options.selector;
  selector.position_held = nullptr;
  ARROW_ASSIGN_OR_RAISE(const auto source, db::OpenSource(session.options.source, selector, stop));
  if (source->relation().fingerprint != fingerprint || !source->CanFetchBy(key))
    return Status::OK();
  arrow::FieldVector fields;
  for (const db::ScanColumn& part : key) fields.push_back(arrow::field("", part.type));
  const auto take = [&](const db::SourceBatch& batch) -> Status {
    ARROW_ASSIGN_OR_RAISE(const EncodedKeys keys, StoredKeys(plan, batch, Range(0, key.size())));
    ARROW_ASSIGN_OR_RAISE(
        const BatchPtr values,
        batch.rows->SelectColumns(Range(static_cast<int>(key.size()), columns.size())));
    const ArrayPtr versions = batch.rows->columns().back();
    for (int64_t row = 0; row < values->num_rows(); ++row) {
      if (versions->IsNull(row)) continue;
      const auto writer = static_cast<uint32_t>(As<arrow::Int64Array>(*versions).Value(row));
      ARROW_RETURN_NOT_OK(found(keys[row], writer, values->Slice(row, 1)));
    }
    return Status::OK();
  };
  for (size_t done = 0; done < raw_keys.size(); done += kKeysPerFetch) {
    const auto some =
        std::span(raw_keys).subspan(done, std::min(kKeysPerFetch, raw_keys.size() - done));
    ARROW_ASSIGN_OR_RAISE(const BatchPtr wanted, DecodeKeys(some, arrow::schema(fields)));
    ARROW_ASSIGN_OR_RAISE(const auto stream, source->Fetch(request, key, wanted));
    while (true) {
      ARROW_ASSIGN_OR_RAISE(const db::SourceBatch batch, stream->Next(stop));
      if (!batch.rows) break;
      ARROW_RETURN_NOT_OK(take(batch));
    }
  }
  return Status::OK();
}

Status FindStoredRows(const Session& session, const Plan& plan, const Names& keys,
                      const std::vector<int>& columns,
                      const std::function<Status(std::string_view, const BatchPtr&)>& found) {
  if (keys.empty()) return Status::OK();
  Names names;
  for (const int column : columns) names.push_back(plan.columns[column].field->name());
  Shaper shaper(plan, Shaper::Input::kStoredRows);
  StoredRowFinder finder(session, keys);
  ARROW_RETURN_NOT_OK(finder.Locate());
  return finder.Read(names, [&](std::string_view key, const BatchPtr& row) -> Status {
    ARROW_ASSIGN_OR_RAISE(const ShapedRows shaped, shaper.Shape({row}));
    return found(key, shaped.batch);
  });
}

}  // namespace lakefeed::history
