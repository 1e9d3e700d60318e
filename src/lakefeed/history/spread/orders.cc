#include "lakefeed/history/spread/orders.h"

#include <algorithm>
#include <utility>

#include <arrow/io/memory.h>
#include <arrow/ipc/api.h>
#include <arrow/util/base64.h>

#include "lakefeed/core/secrets.h"
#include "lakefeed/delta/scan/file_reader.h"
#include "lakefeed/delta/spread/shipping.h"
#include "lakefeed/history/index/sealed_text.h"

namespace lakefeed::history {
namespace {

constexpr std::array kColumnFlags = {&ColumnPlan::trim, &ColumnPlan::added, &ColumnPlan::respelled,
                                     &ColumnPlan::drop_trailing_zeros, &ColumnPlan::is_content};

Result<std::string> ShipSchema(const arrow::Schema& schema) {
  ARROW_ASSIGN_OR_RAISE(const auto bytes, arrow::ipc::SerializeSchema(schema));
  return arrow::util::base64_encode(std::string_view(*bytes));
}

Result<SchemaPtr> ReceiveSchema(const Json& text) {
  ARROW_ASSIGN_OR_RAISE(std::string bytes, arrow::util::base64_decode(text.get<std::string>()));
  arrow::ipc::DictionaryMemo none;
  return arrow::ipc::ReadSchema(arrow::io::BufferReader::FromString(std::move(bytes)).get(), &none);
}

// Only what shapes, hashes and writes rows: the decisions are the driver's.
Result<Json> ShipPlan(const Plan& plan) {
  arrow::FieldVector read_as;
  const auto ship = [&](const std::optional<db::ScanColumn>& source) {
    read_as.push_back(arrow::field("", source ? source->type : arrow::null()));
    return source ? Json(source->column) : Json();
  };
  Json columns = Json::array();
  for (const ColumnPlan& column : plan.columns) {
    Json flags = Json::array();
    for (const auto flag : kColumnFlags) flags.push_back(column.*flag);
    const std::optional<Mask> mask = column.mask;
    columns.push_back({{"source", ship(column.source)},
                       {"name", column.source_name},
                       {"mask", mask ? Json(static_cast<int>(*mask)) : Json()},
                       {"flags", std::move(flags)}});
  }
  Json json = {{"columns", std::move(columns)},
               {"version", ship(plan.version ? std::optional(plan.version->column) : std::nullopt)},
               {"key", plan.key},
               {"settings", WithSettings({}, plan.settings)},
               {"mask_key", plan.mask_key}};
  ARROW_ASSIGN_OR_RAISE(json["read_as"], ShipSchema(arrow::Schema(read_as)));
  ARROW_ASSIGN_OR_RAISE(json["schema"], ShipSchema(*plan.table_schema));
  return json;
}

Result<Plan> ReceivePlan(const Json& json) {
  Plan plan{.key = json.at("key").get<std::vector<int>>(), .mask_key = json.at("mask_key")};
  if (!plan.mask_key.empty()) RegisterSecret(plan.mask_key);
  ARROW_ASSIGN_OR_RAISE(plan.settings, ParseSettings(StringMapOf(json.at("settings"))));
  ARROW_ASSIGN_OR_RAISE(plan.table_schema, ReceiveSchema(json.at("schema")));
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr read_as, ReceiveSchema(json.at("read_as")));
  arrow::FieldVector fields;
  const auto scanned = [&](const Json& column) {
    return db::ScanColumn{column.get<int>(), read_as->fields()[fields.size()]->type()};
  };
  for (const Json& given : json.at("columns")) {
    ColumnPlan column{.field = plan.table_schema->fields()[fields.size()],
                      .source_name = given.at("name")};
    if (!given.at("source").is_null()) column.source = scanned(given.at("source"));
    if (const auto mask = IntMember(given, "mask")) column.mask = static_cast<Mask>(*mask);
    for (size_t i = 0; i < kColumnFlags.size(); ++i) column.*kColumnFlags[i] = given.at("flags")[i];
    fields.push_back(column.field);
    plan.columns.push_back(std::move(column));
  }
  if (!json.at("version").is_null()) plan.version = {scanned(json.at("version"))};
  arrow::FieldVector key_fields;
  for (const int position : plan.key) key_fields.push_back(fields[position]);
  plan.key_schema = arrow::schema(std::move(key_fields));
  plan.data_schema = arrow::schema(std::move(fields));
  return plan;
}

std::string DigestOf(const db::Relation& relation) {
  Json parts = {relation.identity, relation.fingerprint};
  for (const db::Column& column : relation.columns)
    parts.push_back({column.name, column.source_type});
  return Checksum(DumpJson(parts));
}

}  // namespace

Result<Json> ShipSession(const Session& session, const Plan& plan) {
  const LoadOptions& options = session.options;
  Json order = {{"definition", delta::ShipDefinition(session.table.snapshot())},
                {"memory", OrNull(options.memory_bytes)},
                {"dry_run", options.dry_run},
                {"file_bytes", OrNull(options.target_file_bytes)},
                {"batch_rows", OrNull(options.batch_rows)}};
  ARROW_ASSIGN_OR_RAISE(order["plan"], ShipPlan(plan));
  if (plan.erased) order["erase_secret"] = EraseSecret();
  if (session.history) {
    order["stored_settings"] = WithSettings({}, session.history->settings);
    order["stored_columns"] = session.history->data_schema->field_names();
  }
  return order;
}

Json ShipSource(const Session& session, const db::Slicing& slicing, int tasks_at_once) {
  const LoadOptions& options = session.options;
  Json source = {{"locator", db::ResolveLocator(options.source)},
                 {"table", session.selector.table},
                 {"query", session.selector.query},
                 {"shows_row_version", session.selector.shows_row_version},
                 {"old_types", session.selector.old_types},
                 {"snapshot", slicing.snapshot},
                 {"digest", DigestOf(session.source->relation())}};
  if (options.max_rows_per_second)
    source["rows_per_second"] = std::max<int64_t>(1, *options.max_rows_per_second / tasks_at_once);
  return source;
}

TaskSession::TaskSession(LoadOptions options, const Budget& budget, delta::Table table,
                         Context& context)
    : options_(std::move(options)),
      session_{options_, Workspace(budget, context), std::move(table)} {}

Result<std::unique_ptr<TaskSession>> TaskSession::Make(const Json& order,
                                                       storage::StoragePtr storage,
                                                       Context& context) {
  ARROW_ASSIGN_OR_RAISE(const Budget budget, Budget::Make(IntMember(order, "memory"), 1));
  ARROW_ASSIGN_OR_RAISE(const delta::Table table,
                        delta::ReceiveTable(std::move(storage), order.at("definition"),
                                            StringMember(order, "files").value_or("")));
  auto made =
      std::make_unique<TaskSession>(LoadOptions{.dry_run = order.at("dry_run"),
                                                .target_file_bytes = IntMember(order, "file_bytes"),
                                                .batch_rows = IntMember(order, "batch_rows")},
                                    budget, table, context);
  Session& session = made->session_;
  ARROW_ASSIGN_OR_RAISE(session.plan, ReceivePlan(order.at("plan")));
  if (!table.snapshot().exists()) return made;
  if (const auto secret = StringMember(order, "erase_secret")) {
    if (!secret->empty()) RegisterSecret(*secret);
    ARROW_ASSIGN_OR_RAISE(session.plan.erased,
                          ErasedListsOf(table.snapshot().metadata.configuration, *secret));
  }
  HistoryTable history{table};
  ARROW_ASSIGN_OR_RAISE(history.settings, ParseSettings(StringMapOf(order.at("stored_settings"))));
  ARROW_ASSIGN_OR_RAISE(history.data_schema,
                        delta::SelectFields(table.schema(), StringsOf(order.at("stored_columns"))));
  session.history = std::move(history);
  return made;
}

Status TaskSession::Connect(const Json& order) {
  const Json& source = order.at("source");
  const std::string snapshot = source.at("snapshot");
  const db::Selector selector{.table = source.at("table"),
                              .query = source.at("query"),
                              .snapshot = snapshot,
                              .joins_reader = !snapshot.empty(),
                              .shows_row_version = source.at("shows_row_version"),
                              .old_types = source.at("old_types")};
  session_.listed_apart = snapshot.empty();
  options_.max_rows_per_second = IntMember(source, "rows_per_second");
  if (options_.max_rows_per_second)
    session_.throttle = std::make_shared<Throttle>(*options_.max_rows_per_second);
  ARROW_ASSIGN_OR_RAISE(session_.source, db::OpenSource(source.at("locator"), selector,
                                                        session_.workspace.context.cancellation()));
  if (DigestOf(session_.source->relation()) == StringMember(source, "digest")) return Status::OK();
  return Fail(ErrorKind::kInterrupted,
              "an executor found other columns, or another server, than the driver; run again");
}

}  // namespace lakefeed::history
