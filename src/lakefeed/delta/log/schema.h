#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "lakefeed/core/batch.h"
#include "lakefeed/core/json.h"

// Delta's schema serialization. Arrow types stand for Delta's everywhere else in the engine.
namespace lakefeed::delta {

constexpr int kMaxNesting = 100;

using FieldPtr = std::shared_ptr<arrow::Field>;

/// A variant is a struct of its `metadata` and `value` bytes, marked in the first field's metadata.
TypePtr VariantType();
bool IsVariant(const arrow::DataType& type);

Result<SchemaPtr> ParseSchema(std::string_view schema_string);
Result<std::string> FormatSchema(const arrow::Schema& schema);

/// Reads a type as users write it: Delta's names, their common SQL synonyms, and `array<T>`.
Result<TypePtr> ParseTypeName(std::string_view text);

/// Delta's name for a type, such as `long` or `array<decimal(10,2)>`.
std::string TypeName(const arrow::DataType& type);

/// The `metadata` object of a field in the table's schema.
Json FieldMetadata(const arrow::Field& field);
FieldPtr WithFieldMetadata(const FieldPtr& field, const Json& metadata);

/// Applies `change` to each named field at any depth, outer ones first. Null drops the field.
TypePtr MapFields(const TypePtr& type, const std::function<FieldPtr(const FieldPtr&)>& change);
SchemaPtr MapFields(const arrow::Schema& schema,
                    const std::function<FieldPtr(const FieldPtr&)>& change);

/// Whether `test` holds for any field, at any depth.
bool AnyField(const arrow::FieldVector& fields,
              const std::function<bool(const arrow::Field&)>& test);

}  // namespace lakefeed::delta
