#pragma once

#include <string>
#include <string_view>

#include "lakefeed/core/batch.h"
#include "lakefeed/core/context.h"

namespace lakefeed::files::xlsx {

/// The part that defines the styles which cells refer to.
std::string StylesXml();

/// Appends a text cell of the header.
void AppendHeading(std::string_view reference, std::string_view name, std::string& out);

/// How one column is written. It is text throughout if a sheet would alter any of its values.
class ColumnStyle {
 public:
  explicit ColumnStyle(const arrow::Field& field);

  /// All values are shown to this first. `first_row` counts from 1, for messages.
  Status Survey(const arrow::Array& values, int64_t first_row);
  void Report(Context& context) const;

  /// In characters.
  size_t width() const;

  /// The value is not NULL.
  void AppendCell(std::string_view reference, const arrow::Array& values, int64_t row,
                  std::string& out) const;

 private:
  enum class Kind : uint8_t { kText, kBoolean, kExact, kFloat, kDate, kTimestamp };

  void SurveyTime(int64_t micros, const std::string& text);
  int Style() const;

  std::string name_;
  TypePtr type_;
  Kind kind_ = Kind::kText;
  std::string altered_;  ///< What a sheet cannot hold, if there is such a value.
  bool has_millis_ = false;
  size_t longest_ = 0;
};

}  // namespace lakefeed::files::xlsx
