#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "lakefeed/files/xlsx/workbook.h"

namespace lakefeed::files::xlsx {

/// A cell that has a value. Numbers and times are spelled as programs spell them.
struct Cell {
  enum class Kind : uint8_t { kText, kNumber, kBoolean, kDate, kTimestamp, kError };

  size_t column = 0;
  Kind kind = Kind::kText;
  std::string text;
};

struct Row {
  int64_t number = 0;       ///< From 1.
  std::vector<Cell> cells;  ///< By column.
};

/// "cell B7".
std::string CellName(int64_t row, size_t column);

/// Streams the rows that a sheet lists, which may leave gaps.
class Sheet {
 public:
  /// `context` must outlive it.
  static Result<std::unique_ptr<Sheet>> Open(std::shared_ptr<Workbook> book, Context& context);

  /// False at the end.
  Result<bool> Next(Row& row);

 private:
  struct StoredCell {
    size_t column = 0;
    size_t style = 0;
    std::string type;
    std::string value;
    bool has_value = false;
    bool has_formula = false;
  };
  struct StoredRow {
    int64_t number = 0;
    std::vector<StoredCell> cells;
  };

  Status Start(const Element& element);
  Status StartCell(const Element& element);
  Status End(const Element& element, std::string_view text);
  Status Resolve(StoredCell& stored, Cell& cell);
  Status ResolveNumber(const StoredCell& stored, Cell& cell);
  Status ResolveTime(double days, Shown shown, Cell& cell);
  Status CheckRowSize(size_t bytes) const;

  std::shared_ptr<Workbook> book_;
  Context* context_ = nullptr;
  std::unique_ptr<XmlPart> part_;
  StoredRow open_row_;
  size_t open_bytes_ = 0;
  std::deque<StoredRow> ready_;
  bool has_rounded_ = false;
  bool has_merged_ = false;
};

}  // namespace lakefeed::files::xlsx
