#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "lakefeed/core/calendar.h"
#include "lakefeed/files/input.h"
#include "lakefeed/files/json_value.h"

namespace lakefeed::files {

/// What may surround a value that is not text.
constexpr std::string_view kPadding = " \t";

/// A column of a text file, and how its values are spelled.
struct Column {
  std::string name;
  TypePtr type;
  char decimal_mark = '.';
  bool day_first = false;
  std::optional<std::string> date_format;
};

bool IsNumeric(const arrow::DataType& type);

/// The type that the user or the target table gives a column, or null.
TypePtr DeclaredType(const InputOptions& options, const std::string& name);

/// Refuses names that a table cannot tell apart, and types given for columns that are not there.
Status CheckColumnNames(const Names& names, const InputOptions& options);

/// Builds the arrays of one column. A value that its type cannot hold is an error.
class ValueAppender {
 public:
  static Result<ValueAppender> Make(Column column, Context& context);

  Status AppendNull() { return builder_->AppendNull(); }
  Status Append(std::string_view text);
  Status Append(const JsonValue& value);
  Result<ArrayPtr> Finish() { return builder_->Finish(); }
  const Column& column() const { return column_; }

 private:
  Status PutText(arrow::ArrayBuilder& out, const arrow::DataType& type, std::string_view text);
  Status PutNumber(arrow::ArrayBuilder& out, const arrow::DataType& type, std::string_view text);
  Status PutTime(arrow::ArrayBuilder& out, const arrow::DataType& type, std::string_view text);
  Status PutJson(arrow::ArrayBuilder& out, const arrow::DataType& type, const JsonValue& value);
  Status PutStruct(arrow::ArrayBuilder& out, const arrow::DataType& type, const JsonValue& value);
  void NoticeOnce(std::string_view text, std::string_view remark);

  Column column_;
  Context* context_ = nullptr;
  std::unique_ptr<arrow::ArrayBuilder> builder_;
  std::vector<std::string_view> remarks_;
};

/// Gives each column its next value, and returns the size of the row's text. Empty after the last.
using AppendRow = std::function<Result<std::optional<int64_t>>(std::span<ValueAppender> columns)>;

/// Cuts the rows into batches, after CheckColumnNames.
Result<ReaderPtr> ReadRows(std::vector<ValueAppender> columns, const InputOptions& options,
                           AppendRow append_row);

}  // namespace lakefeed::files
