#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include <gtest/gtest.h>

#include "../support/temp_folder.h"
#include "lakefeed/core/batch.h"
#include "lakefeed/core/text.h"
#include "lakefeed/core/value_text.h"

namespace lakefeed {

/// A failure ends the test, with its message.
inline void Must(const Status& status) {
  if (!status.ok()) throw std::runtime_error(status.message());
}

template <typename T>
T Must(Result<T> result) {
  Must(result.status());
  return std::move(result).ValueUnsafe();
}

/// An array from the text of its values; "NULL" is NULL.
inline ArrayPtr Values(const TypePtr& type, const Names& texts) {
  const auto builder = Must(arrow::MakeBuilder(type));
  for (const std::string& text : texts) {
    if (text == "NULL") {
      Must(builder->AppendNull());
    } else {
      Must(builder->AppendScalar(*Must(arrow::Scalar::Parse(type, text))));
    }
  }
  return Must(builder->Finish());
}

inline Names Texts(const arrow::Array& values) {
  Names texts;
  for (int64_t row = 0; row < values.length(); ++row) {
    texts.push_back(values.IsNull(row) ? "NULL" : ValueText(values, row));
  }
  return texts;
}

inline BatchPtr Batch(const Names& names, const arrow::ArrayVector& columns) {
  return Must(arrow::RecordBatch::FromStructArray(Must(arrow::StructArray::Make(columns, names))));
}

}  // namespace lakefeed
