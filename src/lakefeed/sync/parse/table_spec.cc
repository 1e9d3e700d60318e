#include "lakefeed/sync/parse/table_spec.h"

#include <algorithm>
#include <utility>

#include "lakefeed/db/filter.h"
#include "lakefeed/sync/copy/watermark_file.h"
#include "lakefeed/sync/parse/upkeep.h"
#include "lakefeed/sync/plan/names.h"

namespace lakefeed::sync {
namespace {

template <size_t N>
using Words = std::array<std::string_view, N>;

// clang-format off
constexpr auto kKeys = std::to_array<std::string_view>({
    "source", "name", "query", "params", "destination", "exclude", "table_prefix", "table_suffix",
    "mode", "primary_key", "key", "filter", "where", "order_by", "batch_size", "columns",
    "exclude_columns", "rename", "type_overrides", "types", "mask", "mask_key", "trim",
    "naive_timestamps", "on_misfit", "drop_extra_columns", "incremental_column", "watermark_store",
    "watermark_storage", "watermark_key", "watermark_comparison", "expect", "max_deletes",
    "transform", "arrow_transform", "on_batch", "timeout", "workers", "max_rows_per_second",
    "detect", "delta_column", "schema_drift", "accept_changes", "range_digests", "commit_size",
    "target_file_size", "use_transaction", "count_source_rows", "partition_by", "current", "prune",
    "optimize", "vacuum"});
constexpr auto kModes = std::to_array<std::string_view>({
    "append", "insert_only", "upsert", "snapshot", "soft_delete", "append_staging", "full_refresh",
    "history", "mirror", "force_full", "append_inserts", "simple_delta", "simple_delta_check",
    "overwrite"});
// These go to `lakefeed load` as they are.
constexpr auto kLoadKeys = std::to_array<std::string_view>({
    "columns", "rename", "types", "mask", "mask_key", "naive_timestamps", "on_misfit",
    "max_deletes", "workers", "max_rows_per_second"});
constexpr auto kHistoryKeys = std::to_array<std::string_view>({
    "detect", "delta_column", "schema_drift", "range_digests", "commit_size", "target_file_size"});
// clang-format on

/// Masks, checks and hidden columns add up, so that an entry's own do not lift those of the
/// defaults.
Node WithDefaults(Node entry, const Node& defaults, NodeReader& in) {
  for (const Node& fallback : defaults.items) {
    const auto own = std::ranges::find(entry.items, fallback.key, &Node::key);
    if (own == entry.items.end()) {
      entry.items.push_back(fallback);
    } else if ((fallback.key == "mask" || fallback.key == "expect") && own->is_map() &&
               fallback.is_map()) {
      *own = WithDefaults(*own, fallback, in);
    } else if (fallback.key == "exclude_columns" && !in.List(*own).empty()) {
      Node all{.kind = Node::Kind::kList, .key = own->key, .line = own->line};
      for (const Names& names : {in.List(fallback), in.List(*own)}) {
        for (const std::string& name : names)
          all.items.push_back({.kind = Node::Kind::kText, .text = name});
      }
      *own = std::move(all);
    }
  }
  return entry;
}

Json ParameterOf(const Node& node) {
  if (!node.is_text() || !node.is_bare) return AsJson(node);
  if (const std::string word = Lower(node.text); word == "true" || word == "false")
    return word == "true";
  const Json number = ParseJson(node.text);
  if (!number.is_number()) return node.text;
  const bool keeps_digits = DumpJson(number) == node.text || Contains(Lower(node.text), 'e');
  return keeps_digits ? number : Json{{"kind", "decimal"}, {"value", node.text}};
}

Json ParametersOf(const Node& node, NodeReader& in) {
  if (!node.is_null() && !node.is_list()) in.Refuse(node, "a list, with one value for each ?");
  Json parameters = Json::array();
  for (const Node& item : node.items) parameters.push_back(ParameterOf(item));
  return parameters;
}

/// The load's messages name its flags.
std::string InJobWords(std::string message) {
  for (const std::string_view key : kKeys) {
    if (key != "exclude") message = ReplaceAll(message, "--" + ReplaceAll(key, "_", "-"), key);
  }
  return message;
}

class SpecReader {
 public:
  SpecReader(const Node& own, const Node& defaults, const Job& job, NodeReader& in)
      : own_(own), all_(WithDefaults(own, defaults, in)), job_(job), in_(in) {}

  TableSpec Read(const std::string& name) {
    spec_.name = name;
    ReadNames();
    ReadLoadOptions();
    ReadFilter();
    ReadBatching();
    ReadIncremental();
    ReadExpectations();
    ReadFunctions();
    ReadCare();
    spec_.type_overrides = in_.Map(all_["type_overrides"]);
    spec_.drop_extra_columns = in_.Flag(all_["drop_extra_columns"]).value_or(false);
    spec_.timeout_ms = in_.DurationMs(all_["timeout"]);
    if (spec_.timeout_ms == 0) in_.Refuse(all_["timeout"], "more than zero; leave it out for none");
    // SyncDB's. A table is always written in one transaction, and progress uses an estimate.
    in_.Flag(all_["use_transaction"]);
    in_.Flag(all_["count_source_rows"]);
    return std::move(spec_);
  }

 private:
  std::string Text(const char* key) { return in_.Text(all_[key]).value_or(""); }

  void ReadNames() {
    spec_.source = Text("source");
    spec_.destination = Text("destination");
    spec_.table_prefix = Text("table_prefix");
    spec_.table_suffix = Text("table_suffix");
    spec_.exclude = in_.List(all_["exclude"]);
    spec_.query = Text("query");
    if (!spec_.query.empty() && !spec_.source.empty())
      in_.Reject(all_["query"], "give 'source' or 'query', not both");
    if (spec_.query.empty() && spec_.source.empty()) spec_.source = spec_.name;
    if (spec_.name.empty()) spec_.name = spec_.query.empty() ? spec_.source : spec_.destination;
    if (spec_.name.empty())
      in_.Reject(own_, "this entry needs a 'source', or a 'query' and a 'name'");
    if (own_.Has("exclude") && !spec_.exclude.empty() && !SplitName(spec_.source).is_pattern) {
      in_.Reject(own_["exclude"],
                 "'exclude' leaves tables out of a pattern; for columns, write 'exclude_columns'");
    }
    if (spec_.query.empty() && own_.Has("params")) {
      in_.Reject(own_["params"],
                 "these are for a 'query'; write filter: {where: ..., params: [...]}");
    }
    if (spec_.query.empty() || !job_.source.engine) return;
    in_.Check(all_["query"],
              db::BindQuery(*job_.source.engine, spec_.query, ParametersOf(all_["params"], in_))
                  .Value(&spec_.query));
  }

  std::string ReadMode() {
    const std::string mode =
        in_.Choice(all_["mode"], kModes).value_or(job_.target.engine ? "append" : "history");
    const auto* const copying = std::ranges::find(kCopyModeNames, mode);
    if (copying != kCopyModeNames.end()) {
      spec_.copy_mode = static_cast<CopyMode>(copying - kCopyModeNames.begin());
    } else if (job_.target.engine) {
      in_.Reject(all_["mode"],
                 fmt::format("the mode {} needs a Delta target; a database takes {}", mode,
                             Join(Names(kCopyModeNames.begin(), kCopyModeNames.end()))));
    }
    return mode;
  }

  /// The arguments of a load, each with the node that it came from.
  using Given = std::vector<std::pair<const Node*, Json>>;

  Given LoadArguments() {
    Given given;
    const auto add = [&](const Node& node, std::string_view name, Json value) {
      if (!node.is_null()) given.emplace_back(&node, Json{{name, std::move(value)}});
    };
    const std::string mode = ReadMode();
    if (!spec_.copy_mode) add(all_["mode"], "mode", mode);
    for (const std::string_view key : kHistoryKeys) {
      if (!spec_.copy_mode) {
        add(all_[key], key, AsJson(all_[key]));
      } else if (!own_[key].is_null()) {
        in_.Reject(own_[key], fmt::format("'{}' is for history and mirror, not for {}", key, mode));
      }
    }
    for (const std::string_view key : kLoadKeys) add(all_[key], key, AsJson(all_[key]));
    for (const char* key : {"trim", "accept_changes"})
      add(all_[key], key, OrNull(in_.Flag(all_[key])));
    add(all_["primary_key"], "key", in_.List(all_["primary_key"]));
    add(all_["exclude_columns"], "exclude", in_.List(all_["exclude_columns"]));
    const Node& cap = all_["expect"]["max_deletes"];
    if (!own_.Has("max_deletes") || own_["expect"].Has("max_deletes"))
      add(cap, "max_deletes", AsJson(cap));
    in_.Count(all_["workers"], 1);
    return given;
  }

  // They are added one by one, so that a mistake has a line.
  void ReadLoadOptions() {
    Json arguments = Json::object();
    for (const auto& [node, argument] : LoadArguments()) {
      arguments.update(argument);
      const Status status = history::ParseLoadOptions(arguments).Value(&spec_.load);
      if (!status.ok()) in_.Reject(*node, InJobWords(status.message()));
    }
    if (spec_.copy_mode) return;
    // What a job leaves out is not wanted. A load would go on with what the table has recorded.
    history::ShapeOptions& shape = spec_.load.shape;
    shape.filter = "";
    shape.columns = shape.columns.value_or(Names());
    shape.exclude = shape.exclude.value_or(Names());
  }

  void ReadFilter() {
    const Node& filter = all_["filter"];
    if (filter.is_map()) in_.Keys(filter, Words<2>{"where", "params"}, "a filter");
    const std::string where = in_.Text(filter.is_map() ? filter["where"] : filter).value_or("");
    const Json parameters = ParametersOf(filter["params"], in_);
    if (Strip(where).empty() && parameters.empty()) return;
    const Result<std::string> bound = db::BindFilter(job_.source.engine, where, parameters);
    in_.Check(filter, bound.status());
    spec_.load.shape.filter = bound.ValueOr("");
  }

  void ReadBatching() {
    for (const std::string& term : in_.List(all_["order_by"])) {
      const size_t space = term.rfind(' ');
      const std::string last = space == std::string::npos ? "" : Lower(term.substr(space + 1));
      const bool has_direction = last == "asc" || last == "desc";
      spec_.order_by.push_back(
          {has_direction ? std::string(Strip(term.substr(0, space))) : term, last == "desc"});
    }
    const Node& size = all_["batch_size"];
    if (!Strip(size.text).ends_with('%')) {
      spec_.batch_rows = in_.Count(size, 1);
      return;
    }
    const double share = ParseNumber<double>(Strip(size.text, "% ")).value_or(0) / 100;
    if (!(share > 0) || share > 1) in_.Refuse(size, "a number of rows, or a share up to 100%");
    spec_.batch_share = share;
  }

  void ReadIncremental() {
    Incremental& incremental = spec_.incremental;
    incremental.column = Text("incremental_column");
    incremental.key = Text("watermark_key");
    incremental.inclusive = in_.Choice(all_["watermark_comparison"], Words<2>{">", ">="}) == ">=";
    incremental.store = Text("watermark_store");
    const auto storage = in_.Choice(all_["watermark_storage"], Words<2>{"file", "database"});
    if (storage == "database") incremental.store.clear();
    if (storage == "file" && incremental.store.empty()) incremental.store = kDefaultWatermarkFile;
  }

  void ReadExpectations() {
    const Node& expect = all_["expect"];
    in_.Keys(expect, Words<5>{"not_null", "unique", "range", "min_rows", "max_deletes"},
             "'expect'");
    spec_.expect.not_null = in_.List(expect["not_null"]);
    spec_.expect.min_rows = in_.Count(expect["min_rows"], 0, INT64_MAX);
    const Node& unique = expect["unique"];
    if (!unique.is_list()) {
      for (const std::string& column : in_.List(unique)) spec_.expect.unique.push_back({column});
    }
    for (Node item : unique.items) {
      item.key = unique.key;
      spec_.expect.unique.push_back(item.is_text() ? Names{item.text} : in_.List(item));
      if (spec_.expect.unique.back().empty()) in_.Refuse(item, "columns, or lists of columns");
    }
    const Node& ranges = expect["range"];
    if (!ranges.is_null() && !ranges.is_map()) in_.Refuse(ranges, "COLUMN: {min: ..., max: ...}");
    for (const Node& range : ranges.items) {
      in_.Keys(range, Words<2>{"min", "max"}, "a range");
      spec_.expect.ranges.push_back({range.key, in_.Text(range["min"]), in_.Text(range["max"])});
      if (range["min"].is_null() && range["max"].is_null()) in_.Refuse(range, "'min' or 'max'");
    }
  }

  /// A key for some tables only. As a default it passes over the others.
  const Node& IfItSuits(const char* key, bool suits, std::string_view what) {
    if (!suits && !own_[key].is_null())
      in_.Reject(own_[key], fmt::format("'{}' is for {}", key, what));
    return all_[suits ? key : ""];
  }

  void ReadCare() {
    const bool is_history = !spec_.copy_mode && spec_.load.mode != history::Mode::kMirror;
    const auto of_history = [&](const char* key) -> const Node& {
      return IfItSuits(key, is_history, "the modes that keep a history");
    };
    const auto of_delta = [&](const char* key) -> const Node& {
      return IfItSuits(key, !job_.target.engine, "Delta tables");
    };
    spec_.upkeep = ReadUpkeep(of_history("prune"), of_delta("optimize"), of_delta("vacuum"), in_);
    if (const auto by = in_.Choice(of_history("partition_by"), Words<2>{"load_month", "none"}))
      spec_.load.by_month = by == "load_month";
    using Kind = CurrentPlace::Kind;
    const std::string current = in_.Text(of_history("current")).value_or("");
    const std::optional<bool> flag = AsFlag(of_history("current"));
    if (current.empty() || flag == false) return;
    const bool for_one = own_.Has("current") && !SplitName(spec_.source).is_pattern;
    spec_.current = {for_one ? Kind::kAt : Kind::kUnder, current};
    if (flag == true) spec_.current = {Kind::kBeside};
  }

  void ReadFunctions() {
    spec_.on_batch = Text("on_batch");
    // An entry's own function replaces that of the defaults, of either kind.
    const Node& from = own_.Has("transform") || own_.Has("arrow_transform") ? own_ : all_;
    const auto of_arrow = in_.Text(from["arrow_transform"]);
    const auto of_rows = in_.Text(from["transform"]);
    if (of_arrow && of_rows)
      in_.Reject(from["transform"], "give 'transform' or 'arrow_transform', not both");
    spec_.transform = of_arrow.value_or(of_rows.value_or(""));
    spec_.transform_takes_arrow = of_arrow.has_value();
    if (!spec_.transform.empty() && spec_.load.detect == history::Detect::kLog)
      in_.Reject(all_["detect"], "a transform needs whole tables; leave out 'detect: log'");
  }

  const Node& own_;
  const Node all_;
  const Job& job_;
  NodeReader& in_;
  TableSpec spec_;
};

}  // namespace

Node CheckedEntry(const Node& node, std::string_view what, NodeReader& in) {
  in.Keys(node, kKeys, what);
  Node entry{.kind = Node::Kind::kMap, .key = node.key, .line = node.line};
  for (Node item : node.items) {
    const std::string written = item.key;
    if (written == "key") item.key = "primary_key";
    if (written == "where") item.key = "filter";
    if (item.key != written && node.Has(item.key))
      in.Reject(item, fmt::format("give '{}' or '{}', not both", written, item.key));
    entry.items.push_back(std::move(item));
  }
  return entry;
}

TableSpec ReadTableSpec(const std::string& name, const Node& entry, const Node& defaults,
                        const Job& job, NodeReader& in) {
  return SpecReader(entry, defaults, job, in).Read(name);
}

}  // namespace lakefeed::sync
