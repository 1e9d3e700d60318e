#include "lakefeed/sync/lake/lake_source.h"

#include <utility>

#include "lakefeed/core/calendar.h"
#include "lakefeed/core/row_spool.h"
#include "lakefeed/db/filter.h"
#include "lakefeed/delta/log/schema.h"
#include "lakefeed/delta/maintain/external_sort.h"
#include "lakefeed/history/format/history_table.h"
#include "lakefeed/history/read.h"
#include "lakefeed/sync/rows/reader_source.h"

namespace lakefeed::sync {
namespace {

class TableSource : public ReaderSource {
 public:
  TableSource(db::Relation relation, const delta::Table& table, history::ReadOptions options,
              Context& context)
      : ReaderSource(std::move(relation), {.clock_micros = NowMicros(),
                                           .lineage = "delta-" + table.snapshot().metadata.id,
                                           .position = table.version()}),
        table_(table),
        options_(std::move(options)),
        context_(context) {}

  Result<std::string> Compared(int column, std::string_view relation,
                               const std::string& watermark) override {
    const db::Column& chosen = this->relation().columns[column];
    return db::BindFilter(
        std::nullopt,
        fmt::format("{} {} CAST(? AS {})", Quote(chosen.name, '`'), relation, chosen.source_type),
        Json::array({watermark}));
  }

 protected:
  Result<ReaderPtr> Read(const db::ScanRequest& request) override {
    history::ReadOptions options = options_;
    options.where = request.filter;
    const auto position_of = [&](int column) {
      const std::string& name = relation().columns[column].name;
      if (!Contains(options.columns, name)) options.columns.push_back(name);
      return static_cast<int>(std::ranges::find(options.columns, name) - options.columns.begin());
    };
    for (const db::ScanColumn& wanted : request.columns) position_of(wanted.column);
    std::vector<int> order;
    for (const auto& [column, descending] : request.order) {
      if (descending) {
        return Fail(ErrorKind::kUsage,
                    "a Delta table is read only in ascending order; leave DESC out of order_by");
      }
      order.push_back(position_of(column));
    }
    ARROW_ASSIGN_OR_RAISE(const history::RowSource rows, history::Read(table_, options, context_));
    if (order.empty()) return rows.open();
    const auto sorted = std::make_shared<RowSpool>(
        std::make_shared<Spill>(options.budget.spill_bytes()), rows.schema);
    ARROW_RETURN_NOT_OK(
        delta::SortRows(rows.open, order, /*z_order=*/false, options.budget, context_,
                        [&](const BatchPtr& batch) { return sorted->Put(*batch).status(); }));
    return MakeReader(rows.schema, [sorted, reader = sorted->Read()] { return reader->Next(); });
  }

 private:
  delta::Table table_;
  history::ReadOptions options_;
  Context& context_;
};

}  // namespace

Result<std::unique_ptr<db::Source>> LakeSource(const delta::Table& table, const std::string& name,
                                               const Budget& budget, Context& context) {
  db::Relation relation{.identity = "delta " + name, .label = name, .kind = "Delta table"};
  SchemaPtr schema = table.schema();
  const bool is_loaded = history::HasSettings(table.snapshot().metadata.configuration);
  if (is_loaded) {
    ARROW_ASSIGN_OR_RAISE(const auto history, history::HistoryTable::From(table));
    schema = history.data_schema;
    relation.key = history.settings.key;
  }
  for (const auto& field : schema->fields()) {
    relation.columns.push_back({.name = field->name(),
                                .source_type = delta::TypeName(*field->type()),
                                .type = field->type(),
                                .is_character = field->type()->id() == arrow::Type::STRING});
  }
  return std::make_unique<TableSource>(std::move(relation), table,
                                       history::ReadOptions{.current = is_loaded, .budget = budget},
                                       context);
}

}  // namespace lakefeed::sync
