#include "lakefeed/sync/lake/sql_types.h"

#include <map>

#include "lakefeed/core/text.h"
#include "lakefeed/delta/log/schema.h"

namespace lakefeed::sync {

Result<TypePtr> DeltaTypeForSql(const std::string& sql_type) {
  static const std::map<std::string, Names> kSynonyms = {
      {"string",
       {"char", "character", "charactervarying", "varchar", "nchar", "nvarchar", "ntext",
        "tinytext", "mediumtext", "longtext", "json", "jsonb", "xml", "uuid", "uniqueidentifier",
        "time"}},
      {"binary", {"binary", "varbinary", "image", "mediumblob", "longblob"}},
      {"boolean", {"bit"}},
      {"short", {"int2"}},
      {"integer", {"int4", "mediumint"}},
      {"long", {"int8"}},
      {"float", {"float4"}},
      {"double", {"float8", "float"}},
      {"decimal(19,4)", {"money"}},
      {"timestamp", {"timestampwithtimezone", "timestamptz", "datetimeoffset"}},
      {"timestamp_ntz", {"timestampwithouttimezone", "datetime", "datetime2", "smalldatetime"}}};
  std::string name = ReplaceAll(Lower(sql_type), " ", "");
  if (name == "numeric" || name == "decimal") return delta::ParseTypeName("decimal(38,18)");
  // These types' lengths and precisions have no place in Delta.
  const size_t open = name.find('(');
  const size_t close = name.find(')', open);
  if (close != std::string::npos) name.erase(open, close + 1 - open);
  for (const auto& [delta_name, synonyms] : kSynonyms) {
    if (Contains(synonyms, name)) return delta::ParseTypeName(delta_name);
  }
  return delta::ParseTypeName(sql_type);
}

}  // namespace lakefeed::sync
