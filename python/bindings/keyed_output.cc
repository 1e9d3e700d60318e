#include "keyed_output.h"

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "call.h"
#include "lakefeed/core/arguments.h"
#include "lakefeed/db/sink.h"
#include "lakefeed/delta/write/input.h"
#include "lakefeed/history/takeover/drop_in.h"
#include "streams.h"

namespace lakefeed::python {
namespace {

namespace nb = nanobind;

/// Hands each batch to `take` with the types of `schema`, as a sink wants them.
template <typename Take>
Status Drain(arrow::RecordBatchReader& rows, const SchemaPtr& schema, Context& context,
             const Take& take) {
  return ForEachBatch(rows, [&](const BatchPtr& batch) -> Status {
    ARROW_RETURN_NOT_OK(context.cancellation().Check());
    arrow::ArrayVector columns;
    for (int i = 0; i < schema->num_fields(); ++i) {
      ARROW_ASSIGN_OR_RAISE(columns.emplace_back(),
                            delta::ConformColumn(batch->column(i), *schema->field(i)));
    }
    return take(arrow::RecordBatch::Make(schema, batch->num_rows(), std::move(columns)));
  });
}

class KeyedOutput {
 public:
  explicit KeyedOutput(const std::string& arguments) {
    const Json object = ParseJson(arguments);
    Arguments in(object);
    locator_ = in.Text("locator").value_or("");
    table_ = {.schema = in.Text("schema").value_or(""), .name = in.Text("table").value_or("")};
    const Budget budget = Unwrap(Budget::Make(in.Size("memory"), in.Number<int>("workers")));
    if (const Status status = in.Finish(); !status.ok()) Raise(status);
    engine_ = Unwrap(db::EngineOf(locator_));
    sink_ = Call(
        [&](Context&) { return db::OpenSink(locator_, table_, {.budget = budget}, context_); });
  }

  bool Exists() { return Open().exists(); }

  std::optional<std::string> Watermark(const std::string& key) {
    return Call([&sink = Open(), &key](Context&) { return sink.ReadWatermark(key); });
  }

  /// The committed rows, over a connection of their own. Without `columns`, their number.
  history::RowSource Read(const Names& columns) const {
    Names quoted;
    for (const std::string& name : columns) quoted.push_back(db::QuoteName(engine_, name));
    const std::string query =
        fmt::format("SELECT {} FROM {}", quoted.empty() ? "count(*) AS n" : Join(quoted),
                    db::QuoteTable(engine_, table_));
    const auto options = Unwrap(history::ParseLoadOptions({{"source", locator_}, {"query", query}}));
    return Call([&](Context& context) { return history::QueryRows(options, context); });
  }

  void Write(const nb::handle stream, const Names& key, bool replace) {
    const ReaderPtr rows = ImportStream(stream);
    const SchemaPtr schema = Unwrap(delta::SchemaFor(*rows->schema()));
    db::SinkPlan plan{.key = key,
                      .key_is_unique = true,
                      .merging = replace ? db::Merging::kReplaceAll : db::Merging::kDeleteByKey};
    for (const FieldPtr& field : schema->fields())
      plan.columns.push_back({.name = field->name(), .type = field->type()});
    Run([&](db::Sink& sink, Context& context) {
      ARROW_RETURN_NOT_OK(sink.Prepare(plan).status());
      return Drain(*rows, schema, context, [&](const BatchPtr& batch) { return sink.Write(batch); });
    });
  }

  void DeleteKeys(const nb::handle stream) {
    const ReaderPtr keys = ImportStream(stream);
    const SchemaPtr schema = Unwrap(delta::SchemaFor(*keys->schema()));
    Run([&](db::Sink& sink, Context& context) {
      return Drain(*keys, schema, context,
                   [&](const BatchPtr& batch) { return sink.WriteKeys(batch); });
    });
  }

  /// Gives the number of rows that a commit would leave.
  int64_t Apply() {
    return Call([&sink = Open()](Context&) -> Result<int64_t> {
      ARROW_RETURN_NOT_OK(sink.Apply().status());
      ARROW_ASSIGN_OR_RAISE(const db::Findings findings, sink.Examine({.min_rows = 0}));
      return findings.rows;
    });
  }

  void Commit(const std::string& key, const std::string& watermark) {
    Run([&](db::Sink& sink, Context&) { return sink.Commit({{key, watermark}}); });
  }

  void Close() { sink_ = nullptr; }

 private:
  db::Sink& Open() {
    if (!sink_) Raise(Fail(ErrorKind::kUsage, "the output is closed"));
    return *sink_;
  }

  template <typename Work>
  void Run(const Work& work) {
    Call([&sink = Open(), &work](Context& context) -> Result<bool> {
      ARROW_RETURN_NOT_OK(work(sink, context));
      return true;
    });
  }

  std::string locator_;
  db::TableName table_;
  db::Engine engine_ = db::Engine::kPostgres;
  Context context_;
  std::unique_ptr<db::Sink> sink_;
};

}  // namespace

void BindKeyedOutput(nb::module_& module) {
  nb::class_<KeyedOutput>(module, "KeyedOutput")
      .def(nb::init<const std::string&>())
      .def("exists", &KeyedOutput::Exists)
      .def("watermark", &KeyedOutput::Watermark)
      .def("read", &KeyedOutput::Read)
      .def("write", &KeyedOutput::Write)
      .def("delete_keys", &KeyedOutput::DeleteKeys)
      .def("apply", &KeyedOutput::Apply)
      .def("commit", &KeyedOutput::Commit)
      .def("close", &KeyedOutput::Close);
}

}  // namespace lakefeed::python
