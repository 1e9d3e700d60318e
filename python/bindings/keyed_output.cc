#include "keyed_output.h"

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "call.h"
#include "gil.h"
#include "lakefeed/core/arguments.h"
#include "lakefeed/db/sink.h"
#include "lakefeed/delta/write/input.h"
#include "lakefeed/sync/transfer/transfer.h"
#include "streams.h"

namespace lakefeed::python {
namespace {

namespace nb = nanobind;

/// The methods come in the order of db::Sink's. After `Close`, none may be called.
class KeyedOutput {
 public:
  explicit KeyedOutput(const std::string& arguments) {
    Run([&] { return Open(ParseJson(arguments)); });
  }

  bool exists() const { return sink_->exists(); }
  const std::string& quoted_name() const { return quoted_name_; }

  std::optional<std::string> Watermark(const std::string& key) {
    return CallWith(context_, [&](Context&) { return sink_->ReadWatermark(key); });
  }

  /// The rows that were last committed, as Parquet. They are read on another connection.
  void Save(const std::string& path) {
    const Json arguments = {{"source", locator_}, {"table", quoted_name_}, {"file", path}};
    Run([&] { return sync::Export(arguments, context_).status(); });
  }

  /// No two of the rows have the same key.
  void Write(const nb::handle stream, const Names& key, bool replace) {
    const ReaderPtr rows = ImportStream(stream);
    db::SinkPlan plan{
        .key = key,
        .key_is_unique = true,
        .merging = replace ? db::Merging::kReplaceAllStaged : db::Merging::kDeleteByKey};
    Run([&]() -> Status {
      ARROW_ASSIGN_OR_RAISE(const SchemaPtr schema, delta::SchemaFor(*rows->schema()));
      for (const auto& field : schema->fields())
        plan.columns.push_back({field->name(), field->type()});
      ARROW_RETURN_NOT_OK(sink_->Prepare(plan));
      return Send(rows, &db::Sink::Write);
    });
  }

  void DeleteKeys(const nb::handle stream) {
    const ReaderPtr keys = ImportStream(stream);
    Run([&] { return Send(keys, &db::Sink::WriteKeys); });
  }

  /// Gives the number of rows that the table would be left with.
  int64_t Apply() {
    return CallWith(context_, [&](Context&) -> Result<int64_t> {
      ARROW_RETURN_NOT_OK(sink_->Apply());
      ARROW_ASSIGN_OR_RAISE(const db::Findings findings, sink_->Examine({}));
      return findings.rows;
    });
  }

  /// Gives the notices.
  Names Commit(const std::string& key, const std::string& watermark) {
    Run([&] { return sink_->Commit({{key, watermark}}); });
    return context_.notices();
  }

  void Close() {
    const WithoutGil unlocked;
    sink_ = nullptr;
  }

 private:
  void Run(const std::function<Status()>& work) {
    CallWith(context_, [&](Context&) { return work(); });
  }

  Status Open(const Json& arguments) {
    Arguments in(arguments);
    locator_ = in.Text("locator").value_or("");
    db::TableName table{in.Text("schema").value_or(""), in.Text("table").value_or("")};
    ARROW_ASSIGN_OR_RAISE(budget_, Budget::Make(in.Size("memory"), in.Number<int>("workers")));
    ARROW_RETURN_NOT_OK(in.Finish());
    ARROW_ASSIGN_OR_RAISE(sink_, db::OpenSink(locator_, table, {.budget = budget_}, context_));
    ARROW_ASSIGN_OR_RAISE(const db::Engine engine, db::EngineOf(locator_));
    if (engine == db::Engine::kSqlite) table.schema.clear();
    quoted_name_ = db::QuoteTable(engine, table);
    return Status::OK();
  }

  /// A sink takes values in the types that Delta has.
  Status Send(const ReaderPtr& rows, Status (db::Sink::*write)(const BatchPtr&)) {
    ARROW_ASSIGN_OR_RAISE(const SchemaPtr schema, delta::SchemaFor(*rows->schema()));
    const ReaderPtr batches = InBatchesOf(budget_.batch_bytes(), rows);
    return ForEachBatch(*batches, [&](const BatchPtr& batch) -> Status {
      ARROW_RETURN_NOT_OK(context_.cancellation().Check());
      arrow::ArrayVector columns(batch->num_columns());
      for (int i = 0; i < batch->num_columns(); ++i) {
        ARROW_ASSIGN_OR_RAISE(columns[i],
                              delta::ConformColumn(batch->column(i), *schema->field(i)));
      }
      return (*sink_.*write)(arrow::RecordBatch::Make(schema, batch->num_rows(), columns));
    });
  }

  Context context_;  // Outlives the sink.
  Budget budget_;
  std::string locator_;
  std::string quoted_name_;
  std::unique_ptr<db::Sink> sink_;
};

}  // namespace

void BindKeyedOutput(nb::module_& module) {
  nb::class_<KeyedOutput>(module, "KeyedOutput")
      .def(nb::init<const std::string&>())
      .def("exists", &KeyedOutput::exists)
      .def("quoted_name", &KeyedOutput::quoted_name)
      .def("watermark", &KeyedOutput::Watermark)
      .def("save", &KeyedOutput::Save)
      .def("write", &KeyedOutput::Write)
      .def("delete_keys", &KeyedOutput::DeleteKeys)
      .def("apply", &KeyedOutput::Apply)
      .def("commit", &KeyedOutput::Commit)
      .def("close", &KeyedOutput::Close);
}

}  // namespace lakefeed::python
