#include "lakefeed/delta/scan/unshred.h"

#include <string>
#include <utility>
#include <vector>

#include <arrow/compute/cast.h>

#include "lakefeed/core/plain_type.h"
#include "lakefeed/delta/log/schema.h"
#include "lakefeed/delta/scan/variant_bytes.h"

namespace lakefeed::delta {
namespace {

using arrow::Type;

Status BadLayout(std::string_view problem) {
  return Fail(ErrorKind::kFailed, "it is a shredded variant, but {}", problem);
}

/// A null pointer if there is no such field. Writers that use Arrow may note any of its types for
/// text, bytes and lists.
Result<ArrayPtr> FieldOf(const arrow::StructArray& group, const std::string& name) {
  ArrayPtr values = group.GetFieldByName(name);
  if (!values) return values;
  const Type::type id = values->type_id();
  if (id == Type::LARGE_LIST) {
    return arrow::compute::Cast(*values, arrow::list(values->type()->field(0)));
  }
  if (!arrow::is_large_binary_like(id) && !arrow::is_binary_view_like(id)) return values;
  return arrow::compute::Cast(*values, PlainType(values->type()));
}

/// A group of `value` and `typed_value`, either of which the file may leave out.
class Shredded {
 public:
  static Result<Shredded> Of(const arrow::Array& values) {
    if (values.type_id() != Type::STRUCT) return BadLayout("a part of it is not a group");
    Shredded self;
    self.group_ = arrow::MakeArray(values.data());
    ARROW_ASSIGN_OR_RAISE(self.bytes_, FieldOf(As<arrow::StructArray>(values), "value"));
    ARROW_ASSIGN_OR_RAISE(self.typed_, FieldOf(As<arrow::StructArray>(values), "typed_value"));
    if (self.bytes_ && self.bytes_->type_id() != Type::BINARY) {
      return BadLayout("a value of it is not binary");
    }
    if (!self.typed_) return self;
    arrow::ArrayVector parts;
    if (self.typed_->type_id() == Type::STRUCT) {
      parts = As<arrow::StructArray>(*self.typed_).fields();
    } else if (self.typed_->type_id() == Type::LIST) {
      parts = {As<arrow::ListArray>(*self.typed_).values()};
    }
    for (const ArrayPtr& part : parts) {
      ARROW_ASSIGN_OR_RAISE(self.parts_.emplace_back(), Of(*part));
    }
    return self;
  }

  /// A value that is missing becomes the variant null.
  Status Append(int64_t row, const VariantNames& names, std::string& out) const {
    if (!Has(typed_, row)) {
      out += Has(bytes_, row) ? Bytes(row) : std::string_view(&kVariantNull, 1);
      return Status::OK();
    }
    if (typed_->type_id() == Type::STRUCT) return AppendObject(row, names, out);
    if (Has(bytes_, row)) return BadLayout("a value is stored both typed and untyped");
    if (typed_->type_id() == Type::LIST) return AppendArray(row, names, out);
    return AppendVariantPrimitive(*typed_, row, out);
  }

 private:
  bool Has(const ArrayPtr& field, int64_t row) const {
    return field && group_->IsValid(row) && field->IsValid(row);
  }

  std::string_view Bytes(int64_t row) const { return As<arrow::BinaryArray>(*bytes_).GetView(row); }

  Status AppendObject(int64_t row, const VariantNames& names, std::string& out) const {
    VariantParts object;
    if (Has(bytes_, row)) {
      ARROW_ASSIGN_OR_RAISE(object, ReadVariantObject(Bytes(row), names));
    }
    for (int i = 0; i < std::ssize(parts_); ++i) {
      const Shredded& field = parts_[i];
      if (!field.Has(field.bytes_, row) && !field.Has(field.typed_, row)) continue;
      const std::string& name = typed_->type()->field(i)->name();
      ARROW_ASSIGN_OR_RAISE(const uint32_t id, names.IdOf(name));
      object.parts.push_back({name, id, object.values.size()});
      ARROW_RETURN_NOT_OK(field.Append(row, names, object.values));
    }
    return AppendVariantObject(std::move(object), out);
  }

  Status AppendArray(int64_t row, const VariantNames& names, std::string& out) const {
    const auto& lists = As<arrow::ListArray>(*typed_);
    VariantParts array;
    for (int64_t at = lists.value_offset(row); at < lists.value_offset(row + 1); ++at) {
      array.parts.push_back({.offset = array.values.size()});
      ARROW_RETURN_NOT_OK(parts_[0].Append(at, names, array.values));
    }
    AppendVariantArray(array, out);
    return Status::OK();
  }

  ArrayPtr group_;
  ArrayPtr bytes_;
  ArrayPtr typed_;
  std::vector<Shredded> parts_;  ///< The fields of an object, or the elements of an array.
};

}  // namespace

Result<ArrayPtr> Unshred(const arrow::StructArray& variants) {
  ARROW_ASSIGN_OR_RAISE(const Shredded shredded, Shredded::Of(variants));
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr metadata, FieldOf(variants, "metadata"));
  if (!metadata || metadata->type_id() != Type::BINARY) return BadLayout("it has no metadata");
  ARROW_ASSIGN_OR_RAISE(const auto builder, arrow::MakeBuilder(VariantType()));
  auto& whole = static_cast<arrow::StructBuilder&>(*builder);
  const auto append = [&](int field, std::string_view bytes) {
    return static_cast<arrow::BinaryBuilder*>(whole.field_builder(field))->Append(bytes);
  };
  VariantNames names;
  std::string_view names_source;
  std::string value;
  for (int64_t row = 0; row < variants.length(); ++row) {
    if (variants.IsNull(row)) {
      ARROW_RETURN_NOT_OK(whole.AppendNull());
      continue;
    }
    const std::string_view source = As<arrow::BinaryArray>(*metadata).GetView(row);
    if (source != names_source || source.empty()) {
      ARROW_ASSIGN_OR_RAISE(names, VariantNames::Read(source));
      names_source = source;
    }
    value.clear();
    ARROW_RETURN_NOT_OK(shredded.Append(row, names, value));
    ARROW_RETURN_NOT_OK(whole.Append());
    ARROW_RETURN_NOT_OK(append(0, source));
    ARROW_RETURN_NOT_OK(append(1, value));
  }
  return whole.Finish();
}

}  // namespace lakefeed::delta
