#include "lakefeed/sync/rows/transformed.h"

#include <algorithm>
#include <deque>
#include <numeric>
#include <utility>

#include "lakefeed/core/convert.h"
#include "lakefeed/core/row_spool.h"
#include "lakefeed/db/whole_scan.h"
#include "lakefeed/delta/log/schema.h"
#include "lakefeed/delta/scan/conform.h"
#include "lakefeed/delta/write/input.h"
#include "lakefeed/sync/rows/columns.h"
#include "lakefeed/sync/rows/reader_source.h"

namespace lakefeed::sync {
namespace {

using arrow::Type;

constexpr int kOpenScale = 18;

int ScaleOf(const arrow::DataType& exact) {
  return exact.id() == Type::DECIMAL128 ? As<arrow::Decimal128Type>(exact).scale() : 0;
}

int WholeDigitsOf(const arrow::DataType& exact) {
  constexpr int kDigitsOfLong = 19;
  if (exact.id() != Type::DECIMAL128) return kDigitsOfLong;
  return As<arrow::Decimal128Type>(exact).precision() - ScaleOf(exact);
}

/// A type for the values of both, or null.
TypePtr CommonType(const TypePtr& left, const TypePtr& right) {
  if (right->id() == Type::NA || HoldsEveryValue(*left, *right)) return left;
  if (left->id() == Type::NA || HoldsEveryValue(*right, *left)) return right;
  if (left->id() == Type::LIST && right->id() == Type::LIST) {
    const TypePtr element = CommonType(left->field(0)->type(), right->field(0)->type());
    return element ? ListOf(element) : nullptr;
  }
  const auto is_number = [](Type::type id) {
    return arrow::is_numeric(id) || arrow::is_decimal(id);
  };
  if (!is_number(left->id()) || !is_number(right->id())) return nullptr;
  if (arrow::is_floating(left->id()) || arrow::is_floating(right->id())) return arrow::float64();
  const int scale = std::max(ScaleOf(*left), ScaleOf(*right));
  const int whole = std::max(WholeDigitsOf(*left), WholeDigitsOf(*right));
  return arrow::decimal128(std::min(whole + scale, kMaxDecimalDigits), scale);
}

/// Batches in scratch space, which need not have the same columns.
class Batches {
 public:
  explicit Batches(const Budget& budget) : spill_(std::make_shared<Spill>(budget.spill_bytes())) {}

  const arrow::FieldVector& fields() const { return fields_; }
  int64_t rows() const { return rows_; }

  Status Put(const arrow::RecordBatch& batch) {
    if (batch.num_rows() == 0) return Status::OK();
    if (batch.num_columns() == 0) return Fail(ErrorKind::kData, "it gave rows without a column");
    ARROW_ASSIGN_OR_RAISE(const SchemaPtr schema, delta::SchemaFor(*batch.schema()));
    if (spools_.empty() || !spools_.back().schema()->Equals(*schema)) {
      for (const auto& field : schema->fields()) ARROW_RETURN_NOT_OK(Note(*field));
      spools_.emplace_back(spill_, schema);
    }
    arrow::ArrayVector columns;
    for (int i = 0; i < schema->num_fields(); ++i) {
      ARROW_ASSIGN_OR_RAISE(columns.emplace_back(),
                            delta::ConformColumn(batch.column(i), *schema->field(i)));
    }
    rows_ += batch.num_rows();
    return spools_.back()
        .Put(*arrow::RecordBatch::Make(schema, batch.num_rows(), std::move(columns)))
        .status();
  }

  ReaderPtr Read(const SchemaPtr& schema) const {
    return MakeReader(
        schema, [=, this, next = size_t{0}, reader = ReaderPtr()]() mutable -> Result<BatchPtr> {
          while (reader || next < spools_.size()) {
            if (!reader) reader = spools_[next++].Read();
            ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, reader->Next());
            if (batch) return Conformed(*batch, schema);
            reader = nullptr;
          }
          return nullptr;
        });
  }

 private:
  Status Note(const arrow::Field& field) {
    const auto known = std::ranges::find(fields_, field.name(), &arrow::Field::name);
    if (known == fields_.end()) {
      fields_.push_back(arrow::field(field.name(), field.type()));
      return Status::OK();
    }
    const TypePtr type = CommonType((*known)->type(), field.type());
    if (!type) {
      return Fail(ErrorKind::kData,
                  "it gave column '{}' as {} and then as {}; give it one type in every row",
                  field.name(), delta::TypeName(*(*known)->type()), delta::TypeName(*field.type()));
    }
    *known = (*known)->WithType(type);
    return Status::OK();
  }

  static Result<BatchPtr> Conformed(const arrow::RecordBatch& batch, const SchemaPtr& schema) {
    arrow::ArrayVector columns;
    for (const auto& field : schema->fields()) {
      const ArrayPtr values = batch.GetColumnByName(field->name());
      ARROW_ASSIGN_OR_RAISE(columns.emplace_back(),
                            values && values->null_count() < values->length()
                                ? delta::ConformColumn(values, *field)
                                : arrow::MakeArrayOfNull(field->type(), batch.num_rows()));
    }
    return arrow::RecordBatch::Make(schema, batch.num_rows(), std::move(columns));
  }

  std::shared_ptr<Spill> spill_;
  std::deque<RowSpool> spools_;
  arrow::FieldVector fields_;
  int64_t rows_ = 0;
};

class HeldSource : public ReaderSource {
 public:
  HeldSource(db::Relation relation, const db::Source& origin, std::unique_ptr<Batches> batches)
      : ReaderSource(std::move(relation), origin.moment()),
        isolation_(origin.isolation()),
        batches_(std::move(batches)) {}

  db::Isolation isolation() const override { return isolation_; }

 protected:
  Result<ReaderPtr> Read(const db::ScanRequest& /*request*/) override {
    arrow::FieldVector fields;
    for (const db::Column& column : relation().columns)
      fields.push_back(arrow::field(column.name, column.type));
    return batches_->Read(arrow::schema(std::move(fields)));
  }

 private:
  db::Isolation isolation_;
  std::unique_ptr<Batches> batches_;
};

/// `given` has the columns that the function got.
db::Column Describe(const arrow::Field& field, const db::Relation& origin,
                    const arrow::Schema& given, const SchemaPtr& earlier, bool types_are_chosen) {
  const int index = given.GetFieldIndex(field.name());
  const auto before = earlier ? earlier->GetFieldByName(field.name()) : nullptr;
  TypePtr type = field.type();
  if (type->id() == Type::NA) {
    type = index >= 0 ? given.field(index)->type() : arrow::utf8();
    if (before) type = before->type();
  }
  db::Column column{.name = field.name(), .type = type, .is_character = type->id() == Type::STRING};
  if (index >= 0 && given.field(index)->type()->Equals(*type)) {
    column.source_type = origin.columns[index].source_type;
    column.is_row_version = origin.columns[index].is_row_version;
  } else if (type->id() == Type::DECIMAL128 && !types_are_chosen) {
    // The digits of today's values say little about tomorrow's.
    const bool is_usual = WholeDigitsOf(*type) <= kMaxDecimalDigits - kOpenScale;
    column.type =
        arrow::decimal128(kMaxDecimalDigits, std::max(ScaleOf(*type), is_usual ? kOpenScale : 0));
  }
  return column;
}

Status Fill(db::Source& source, const db::ScanRequest& request, const SchemaPtr& given,
            const TableSpec& spec, const Transformation& transformation, Batches& batches,
            Context& context) {
  context.progress().Begin("Transforming", source.relation().estimated_rows);
  ARROW_ASSIGN_OR_RAISE(const db::RowStreams streams, source.Scan(request));
  int64_t misfits = 0;
  while (true) {
    ARROW_RETURN_NOT_OK(context.cancellation().Check());
    ARROW_ASSIGN_OR_RAISE(const db::SourceBatch batch, streams[0]->Next(context.cancellation()));
    if (!batch.rows) break;
    if (!batch.misfits.empty() && spec.load.shape.misfits_as_null != true) {
      // Masks name the transform's columns, and any of the source's may become one of those.
      const db::Misfit& misfit = batch.misfits[0];
      return MisfitError(source.relation().columns[misfit.column],
                         spec.load.shape.masks.empty() ? misfit.what : misfit.WithoutValue());
    }
    misfits += std::ssize(batch.misfits);
    const auto rows = transformation.function(
        arrow::RecordBatch::Make(given, batch.rows->num_rows(), batch.rows->columns()));
    ARROW_RETURN_NOT_OK(About("the transform", rows.ok() ? batches.Put(**rows) : rows.status()));
    context.progress().Advance(batch.rows->num_rows());
    if (transformation.first_batch_only && batches.rows() > 0) return Status::OK();
  }
  if (misfits > 0) context.Notice(Counted(misfits, "value") + " did not fit and became NULL");
  return Status::OK();
}

}  // namespace

Result<std::unique_ptr<db::Source>> Transformed(db::Source& source, const TableSpec& spec,
                                                const Transformation& transformation,
                                                const Budget& budget, Context& context) {
  const db::Relation& origin = source.relation();
  std::vector<int> all(origin.columns.size());
  std::iota(all.begin(), all.end(), 0);
  ARROW_ASSIGN_OR_RAISE(db::ScanRequest request,
                        RequestFor(source, spec, transformation.filter, budget));
  ARROW_RETURN_NOT_OK(ChooseScanColumns(source, spec, all, {}, request));
  const SchemaPtr given = db::NamedSchema(origin, request);
  auto batches = std::make_unique<Batches>(budget);
  ARROW_RETURN_NOT_OK(Fill(source, request, given, spec, transformation, *batches, context));

  const SchemaPtr& earlier = transformation.earlier;
  db::Relation relation{.identity = origin.identity,
                        .label = origin.label,
                        .kind = "transform",
                        .key = origin.key,
                        .key_spans_rows = false,
                        .estimated_rows = batches->rows()};
  const arrow::FieldVector& usual = (earlier ? earlier : given)->fields();
  for (const auto& field : batches->rows() > 0 ? batches->fields() : usual) {
    relation.columns.push_back(
        Describe(*field, origin, *given, earlier, spec.transform_takes_arrow));
  }
  return std::make_unique<HeldSource>(std::move(relation), source, std::move(batches));
}

}  // namespace lakefeed::sync
