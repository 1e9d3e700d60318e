#include "lakefeed/history/format/settings.h"

namespace lakefeed::history {
namespace {

constexpr const char* kFormatVersion = "1";
constexpr const char* kFormatProperty = "lakefeed.formatVersion";
constexpr const char* kSourceProperty = "lakefeed.source";
constexpr const char* kKeyProperty = "lakefeed.key";
constexpr const char* kFormerKeysProperty = "lakefeed.formerKeys";
constexpr const char* kDroppedProperty = "lakefeed.droppedColumns";
constexpr const char* kMirrorProperty = "lakefeed.mirror";
constexpr const char* kOptionsProperty = "lakefeed.options";
constexpr const char* kPrunedProperty = "lakefeed.prunedBefore";
constexpr const char* kCurrentTablesProperty = "lakefeed.currentTables";
constexpr const char* kHeritageProperty = "lakefeed.sql2deltalake";

Shape ParseShape(const Json& json) {
  return {.filter = StringMember(json, "where").value_or(""),
          .columns = StringsOf(Member(json, "columns")),
          .exclude = StringsOf(Member(json, "exclude")),
          .renames = StringMapOf(Member(json, "rename")),
          .types = StringMapOf(Member(json, "types")),
          .trim = BoolMember(json, "trim").value_or(false),
          .naive_timestamps_as_utc = StringMember(json, "naive_timestamps") == "utc",
          .misfits_as_null = StringMember(json, "on_misfit") == "null",
          .stored_names = StringMapOf(Member(json, "stored_names")),
          .masks = StringMapOf(Member(json, "mask")),
          .mask_key_id = StringMember(json, "mask_key_id").value_or(""),
          .transformed = BoolMember(json, "transformed").value_or(false),
          .moved = StringMapOf(Member(json, "moved")),
          .stored_types = StringMapOf(Member(json, "stored_types"))};
}

}  // namespace

const Names& Settings::KeyAt(int64_t micros) const {
  for (const FormerKey& former : former_keys) {
    if (micros < former.until_micros) return former.key;
  }
  return key;
}

bool HasSettings(const StringMap& properties) { return properties.contains(kFormatProperty); }

Result<Settings> ParseSettings(const StringMap& properties) {
  const auto text = [&](const char* name, const char* fallback = "") {
    const auto found = properties.find(name);
    return found == properties.end() ? std::string(fallback) : found->second;
  };
  if (text(kFormatProperty) != kFormatVersion) {
    return Fail(ErrorKind::kUsage, "it has format version {}; upgrade lakefeed to use it",
                text(kFormatProperty));
  }
  const Json key = ParseJson(text(kKeyProperty));
  const Json former_keys = ParseJson(text(kFormerKeysProperty, "[]"));
  const Json options = ParseJson(text(kOptionsProperty));
  if (!key.is_array() || !former_keys.is_array() || !options.is_object()) {
    return Fail(ErrorKind::kFailed,
                "its lakefeed.* properties are damaged; set them as an earlier version has them");
  }
  Settings settings{.source = text(kSourceProperty),
                    .key = StringsOf(key),
                    .dropped_columns = StringsOf(ParseJson(text(kDroppedProperty))),
                    .shape = ParseShape(options),
                    .mirror = text(kMirrorProperty) == "true",
                    .pruned_before_micros = ParseNumber<int64_t>(text(kPrunedProperty)),
                    .current_tables = StringsOf(ParseJson(text(kCurrentTablesProperty)))};
  for (const Json& former : former_keys) {
    settings.former_keys.push_back(
        {StringsOf(Member(former, "key")), IntMember(former, "until").value_or(0)});
  }
  if (const Json heritage = ParseJson(text(kHeritageProperty)); heritage.is_object()) {
    settings.heritage = {StringMember(heritage, "deltaColumn").value_or(""),
                         BoolMember(heritage, "showsRowVersion").value_or(false)};
  }
  return settings;
}

StringMap WithSettings(StringMap properties, const Settings& settings) {
  properties[kFormatProperty] = kFormatVersion;
  properties[kSourceProperty] = settings.source;
  properties[kKeyProperty] = DumpJson(settings.key);
  properties[kOptionsProperty] = DumpJson(ToJson(settings.shape));
  if (settings.mirror) properties[kMirrorProperty] = "true";
  if (const auto& heritage = settings.heritage) {
    properties[kHeritageProperty] = DumpJson({{"deltaColumn", heritage->delta_column},
                                              {"showsRowVersion", heritage->shows_row_version}});
  }
  const auto set_unless_empty = [&](const char* name, const Json& list) {
    properties.erase(name);
    if (!list.empty()) properties[name] = DumpJson(list);
  };
  Json former_keys = Json::array();
  for (const FormerKey& former : settings.former_keys) {
    former_keys.push_back({{"key", former.key}, {"until", former.until_micros}});
  }
  set_unless_empty(kFormerKeysProperty, former_keys);
  set_unless_empty(kDroppedProperty, settings.dropped_columns);
  set_unless_empty(kCurrentTablesProperty, settings.current_tables);
  properties.erase(kPrunedProperty);
  if (const auto micros = settings.pruned_before_micros)
    properties[kPrunedProperty] = std::to_string(*micros);
  return properties;
}

Json ToJson(const Shape& shape) {
  Json json = Json::object();
  if (!shape.filter.empty()) json["where"] = shape.filter;
  if (!shape.columns.empty()) json["columns"] = shape.columns;
  if (!shape.exclude.empty()) json["exclude"] = shape.exclude;
  if (!shape.renames.empty()) json["rename"] = shape.renames;
  if (!shape.types.empty()) json["types"] = shape.types;
  if (shape.trim) json["trim"] = true;
  if (shape.naive_timestamps_as_utc) json["naive_timestamps"] = "utc";
  if (shape.misfits_as_null) json["on_misfit"] = "null";
  if (!shape.stored_names.empty()) json["stored_names"] = shape.stored_names;
  if (!shape.masks.empty()) json["mask"] = shape.masks;
  if (!shape.mask_key_id.empty()) json["mask_key_id"] = shape.mask_key_id;
  if (shape.transformed) json["transformed"] = true;
  if (!shape.moved.empty()) json["moved"] = shape.moved;
  if (!shape.stored_types.empty()) json["stored_types"] = shape.stored_types;
  return json;
}

}  // namespace lakefeed::history
