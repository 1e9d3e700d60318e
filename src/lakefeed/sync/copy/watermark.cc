#include "lakefeed/sync/copy/watermark.h"

#include <cmath>

#include "lakefeed/db/sql.h"
#include "lakefeed/sync/copy/sink_plan.h"
#include "lakefeed/sync/copy/watermark_file.h"
#include "lakefeed/sync/rows/columns.h"

namespace lakefeed::sync {
namespace {

constexpr const char* kKindMember = "__syncdb_wm__";

Json Encode(const std::string& text, const db::Column& column, std::optional<db::Engine> engine) {
  const arrow::Type::type id = column.type->id();
  const auto tagged = [&](const char* kind) { return Json{{kKindMember, kind}, {"value", text}}; };
  // SQLite's columns can hold anything, and its times are text.
  const bool loose = engine == db::Engine::kSqlite;
  const auto integer = ParseNumber<int64_t>(text);
  if (integer && std::to_string(*integer) == text &&
      (arrow::is_integer(id) || (loose && !column.is_character))) {
    return *integer;
  }
  const auto number = ParseNumber<double>(text);
  if (number && std::isfinite(*number) && arrow::is_floating(id)) return *number;
  if (loose) return text;
  if (id == arrow::Type::TIMESTAMP) return tagged("datetime");
  if (id == arrow::Type::DATE32) return tagged("date");
  return number && (arrow::is_decimal(id) || column.type_follows_data) ? tagged("decimal")
                                                                       : Json(text);
}

Result<std::optional<std::string>> Decode(const Json& value, const std::string& key) {
  if (value.is_null()) return std::nullopt;
  if (value.is_number()) return DumpJson(value);
  if (value.is_string()) return value.get<std::string>();
  if (const auto text = StringMember(value, "value")) return text;
  return Fail(ErrorKind::kFailed,
              "the watermark '{}' is damaged; correct it, or remove it to read all rows again",
              key);
}

std::string AllOf(const Names& conditions) {
  Names parts;
  for (const std::string& condition : conditions) {
    if (!condition.empty()) parts.push_back(db::Enclose(condition));
  }
  return Join(parts, " AND ");
}

}  // namespace

Result<std::optional<Json>> Increment::ReadStored(const std::string& key, db::Sink& sink) const {
  if (!file_.empty()) return ReadWatermarkFile(file_, key);
  ARROW_ASSIGN_OR_RAISE(const auto text, sink.ReadWatermark(key));
  if (!text) return std::nullopt;
  // SyncDB once stored text bare.
  const Json value = ParseJson(*text);
  return std::optional<Json>(std::in_place,
                             value.is_null() && *text != "null" ? Json(*text) : value);
}

Result<std::optional<Json>> Increment::ReadEarlier(const Names& keys, db::Sink& sink,
                                                   Context& context) {
  key_ = keys.front();
  for (const std::string& key : keys) {
    ARROW_ASSIGN_OR_RAISE(stored_, ReadStored(key, sink));
    if (!stored_) continue;
    key_ = key;
    break;
  }
  std::optional<Json> earlier = stored_;
  if (!earlier && file_.empty() && sink.exists()) {
    ARROW_ASSIGN_OR_RAISE(earlier, ReadWatermarkFile(kDefaultWatermarkFile, key_));
    if (earlier)
      context.Notice(fmt::format("took over the watermark in {}", kDefaultWatermarkFile));
  }
  if (!earlier || sink.exists()) return earlier;
  context.Notice("the table is not there, so its watermark was set aside and all rows were read");
  return std::nullopt;
}

Result<std::optional<Increment>> Increment::Find(const Task& task, std::optional<db::Engine> engine,
                                                 db::Source& source, const std::string& filter,
                                                 db::Sink& sink, Context& context) {
  if (task.watermark_keys.empty()) return std::nullopt;
  const Incremental& options = task.spec->incremental;
  Increment increment;
  increment.file_ = options.store;
  ARROW_ASSIGN_OR_RAISE(std::optional<Json> earlier,
                        increment.ReadEarlier(task.watermark_keys, sink, context));
  const Result<int> found =
      FindColumn(source.relation(), *task.spec, options.column, "incremental_column");
  // A mode that replaces all rows only moves a stored watermark along.
  const bool replaces = task.spec->copy_mode && Replaces(*task.spec->copy_mode);
  if (replaces) {
    if (!found.ok() || (!earlier && !increment.stored_)) return std::nullopt;
    earlier.reset();
  }
  ARROW_ASSIGN_OR_RAISE(const int index, found);
  const db::Column& column = source.relation().columns[index];
  increment.value_ = increment.earlier_value_ = earlier.value_or(Json());
  ARROW_ASSIGN_OR_RAISE(const auto from, Decode(increment.value_, increment.key_));
  std::string lower;
  if (from) {
    ARROW_ASSIGN_OR_RAISE(lower, source.Compared(index, options.inclusive ? ">=" : ">", *from));
  }
  // The upper bound keeps out rows that come later than the watermark that will be stored.
  ARROW_ASSIGN_OR_RAISE(const auto to, source.Watermark(index, AllOf({filter, lower})));
  const std::string name = engine ? db::QuoteName(*engine, column.name) : Quote(column.name, '`');
  std::string upper = "1 = 0";
  if (to) {
    ARROW_ASSIGN_OR_RAISE(upper, source.Compared(index, "<=", *to));
    increment.value_ = Encode(*to, column, engine);
  } else if (!replaces) {
    ARROW_ASSIGN_OR_RAISE(const int64_t missed,
                          source.Count(AllOf({filter, lower, name + " IS NOT NULL"})));
    if (missed > 0) {
      return Fail(ErrorKind::kUsage,
                  "'{}' ({}) has values, but none that can serve as a watermark here; choose "
                  "another incremental_column",
                  column.name, column.source_type);
    }
  }
  // Only the first run can tell that a row without a value is new. PostgreSQL's watermark is
  // finite, and its snapshot needs no bound.
  if (replaces || (!earlier && engine == db::Engine::kPostgres)) {
    upper.clear();
  } else if (!earlier) {
    upper = fmt::format("{} OR {} IS NULL", db::Enclose(upper), name);
  }
  increment.filter_ = AllOf({filter, lower, upper});
  return increment;
}

StringMap Increment::ForSink() const {
  if (!file_.empty() || stored_ == std::optional(value_)) return {};
  return {{key_, DumpJson(value_)}};
}

Status Increment::SaveInFile() const {
  if (file_.empty() || stored_ == std::optional(value_)) return Status::OK();
  return About("the rows have landed, but the next run will read them again",
               SaveWatermarkFile(file_, key_, value_));
}

}  // namespace lakefeed::sync
