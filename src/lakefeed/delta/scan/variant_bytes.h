#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "lakefeed/core/batch.h"

// Parquet's "Variant Binary Encoding".
namespace lakefeed::delta {

constexpr char kVariantNull = '\0';

/// The field names in a variant's metadata, which must outlive this.
class VariantNames {
 public:
  static Result<VariantNames> Read(std::string_view metadata);

  Result<uint32_t> IdOf(std::string_view name) const;
  Result<std::string_view> NameOf(uint32_t id) const;

 private:
  std::vector<std::string_view> names_;
  std::unordered_map<std::string_view, uint32_t> ids_;
};

/// An object or an array being put together.
struct VariantParts {
  struct Part {
    std::string_view name;  ///< In an object.
    uint32_t id = 0;        ///< Likewise.
    size_t offset = 0;      ///< In `values`.
  };

  std::vector<Part> parts;
  std::string values;
};

Result<VariantParts> ReadVariantObject(std::string_view value, const VariantNames& names);

Status AppendVariantObject(VariantParts object, std::string& out);
void AppendVariantArray(const VariantParts& array, std::string& out);
Status AppendVariantPrimitive(const arrow::Array& values, int64_t row, std::string& out);

}  // namespace lakefeed::delta
