#include "lakefeed/delta/edit/options.h"

#include <array>

namespace lakefeed::delta {
namespace {

using Action = Clause::Action;

/// "delete", "delete if CONDITION", or the clause as JSON.
Json ClauseFromText(const std::string& text) {
  constexpr std::string_view kIf = " if ";
  if (Strip(text).starts_with('{')) return ParseJson(text);
  const size_t at = Lower(text + " ").find(kIf);
  if (at == std::string::npos) return {{"action", text}};
  return {{"action", text.substr(0, at)}, {"where", (text + " ").substr(at + kIf.size())}};
}

std::vector<Clause> ParseClauses(Arguments& in, const char* name, bool inserts) {
  static constexpr std::array<std::string_view, 4> kActions = {"update", "delete", "insert",
                                                               "skip"};
  const Json& given = in.Take(name);
  std::vector<Clause> clauses;
  for (const Json& item : given.is_array() || given.is_null() ? given : Json::array({given})) {
    const Json object = item.is_string() ? ClauseFromText(item.get<std::string>()) : item;
    if (!object.is_object())
      in.Reject(fmt::format("{} takes clauses, not {}", name, Excerpt(DumpJson(item))));
    Arguments fields(object);
    const Clause clause{
        static_cast<Action>(fields.Choice("action", kActions).value_or(inserts ? 2 : 0)),
        TakeCondition(fields, "where"), fields.Map("set")};
    if (const Status status = fields.Finish(); !status.ok())
      in.Reject(fmt::format("{}: {}", name, status.message()));
    if (clause.action != Action::kSkip && (clause.action == Action::kInsert) != inserts) {
      in.Reject(fmt::format("{} cannot {}", name, kActions[static_cast<size_t>(clause.action)]));
    }
    clauses.push_back(clause);
  }
  return clauses;
}

void AddPropertyShortcuts(Arguments& in, StringMap& properties) {
  static constexpr std::array<std::string_view, 2> kKinds = {"v1", "v2"};
  if (const auto on = in.Flag("change_feed"))
    properties["delta.enableChangeDataFeed"] = *on ? "true" : "false";
  if (const auto kind = in.Choice("checkpoint_kind", kKinds))
    properties["delta.checkpointPolicy"] = *kind == 1 ? "v2" : "classic";
  // Other engines refuse an interval of zero, so "never" is a very long one.
  if (const auto interval = in.Number<int>("checkpoint_interval")) {
    properties["delta.checkpointInterval"] = std::to_string(*interval == 0 ? INT32_MAX : *interval);
  }
}

}  // namespace

std::string TakeCondition(Arguments& in, const char* name) {
  const auto sql = in.Text(name);
  if (sql && Strip(*sql).empty())
    in.Reject(fmt::format("{} is empty; to mean every row, give 'true'", name));
  return sql.value_or("");
}

FileOptions ChangeOptions::FilesFor(const Snapshot& planned) const {
  FileOptions files = FileOptionsFor(planned, budget);
  files.target_file_bytes = target_file_bytes.value_or(files.target_file_bytes);
  if (collect_stats) return files;
  files.stats = {.leading = 0};
  for (const Names& path : ClusteringColumns(planned)) files.stats.named.push_back(path.front());
  return files;
}

ChangeOptions ParseChangeOptions(Arguments& in) {
  ChangeOptions options{.commit = ParseCommitOptions(in),
                        .target_file_bytes = in.Size("target_file_size"),
                        .collect_stats = in.Flag("stats").value_or(true),
                        .deletion_vectors = in.Flag("deletion_vectors")};
  if (options.target_file_bytes == 0) in.Reject("target_file_size cannot be zero");
  const auto budget = Budget::Make(in.Size("memory"), in.Number<int>("workers"));
  if (budget.ok()) options.budget = *budget;
  if (!budget.ok()) in.Reject(budget.status().message());
  return options;
}

SchemaMode ParseSchemaMode(Arguments& in) {
  static constexpr std::array<std::string_view, 3> kModes = {"strict", "merge", "overwrite"};
  return static_cast<SchemaMode>(in.Choice("schema_mode", kModes).value_or(0));
}

WriteOptions ParseWriteOptions(Arguments& in) {
  static constexpr std::array<std::string_view, 6> kModes = {
      "append", "overwrite", "upsert", "ignore", "error", "error_if_exists"};
  const auto mode = in.Choice("mode", kModes);
  WriteOptions options{.mode = static_cast<WriteMode>(std::min<size_t>(mode.value_or(0), 4)),
                       .schema_mode = ParseSchemaMode(in),
                       .key = in.List("key").value_or(Names()),
                       .replace_where = TakeCondition(in, "replace_where"),
                       .partition_by = in.List("partition_by"),
                       .cluster_by = in.List("cluster_by").value_or(Names()),
                       .properties = in.Map("properties"),
                       .name = in.Text("name"),
                       .description = in.Text("description"),
                       .commit = in.Flag("commit").value_or(true),
                       .change = ParseChangeOptions(in)};
  AddPropertyShortcuts(in, options.properties);
  if (!mode && !options.replace_where.empty()) options.mode = WriteMode::kOverwrite;
  if (!mode && !options.key.empty()) options.mode = WriteMode::kUpsert;
  return options;
}

MergeSpec ParseMergeSpec(Arguments& in) {
  MergeSpec spec{
      .condition = TakeCondition(in, "where"),
      .matched = ParseClauses(in, "when_matched", /*inserts=*/false),
      .not_matched = ParseClauses(in, "when_not_matched", /*inserts=*/true),
      .not_matched_by_source = ParseClauses(in, "when_not_matched_by_source", /*inserts=*/false)};
  if (in.Take("on").is_object()) {
    const StringMap pairs = in.Map("on");
    spec.on.assign(pairs.begin(), pairs.end());
  } else {
    spec.on = UpsertBy(in.List("on").value_or(Names())).on;
  }
  if (in.Take("when_matched").is_null() && in.Take("when_not_matched").is_null() &&
      spec.not_matched_by_source.empty()) {
    spec.matched = {{Action::kUpdate}};
    spec.not_matched = {{Action::kInsert}};
  }
  return spec;
}

MergeSpec UpsertBy(const Names& key) {
  MergeSpec spec{
      .matched = {{Action::kUpdate}}, .not_matched = {{Action::kInsert}}, .unique_source = true};
  for (const std::string& name : key) spec.on.emplace_back(name, name);
  return spec;
}

}  // namespace lakefeed::delta
