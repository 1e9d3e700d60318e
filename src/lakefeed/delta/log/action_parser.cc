#include "lakefeed/delta/log/action_parser.h"

#include <simdjson.h>

#include <algorithm>
#include <utility>

#include "lakefeed/core/budget.h"

namespace lakefeed::delta {
namespace {

namespace dom = simdjson::dom;

constexpr size_t kMaxActionBytes = 256 * kMiB;

Status Incomplete(std::string_view action) {
  return Fail(ErrorKind::kFailed, "its {} action lacks a required field", action);
}

/// Reads typed values, remembering whether any had the wrong type.
class Fields {
 public:
  bool ok() const { return ok_; }

  template <typename T>
  T Get(dom::element value) {
    T out{};
    ok_ &= value.get(out) == simdjson::SUCCESS;
    return out;
  }

  std::string Text(dom::element value) { return std::string(Get<std::string_view>(value)); }

  template <typename Body>
  void ForEach(dom::element value, const Body& body) {
    const auto object = Get<dom::object>(value);
    if (!ok_) return;
    for (const dom::key_value_pair field : object) body(field.key, field.value);
  }

  TextPairs Pairs(dom::element value) {
    TextPairs pairs;
    ForEach(value, [&](std::string_view name, dom::element text) {
      pairs.emplace_back(name, text.is_null() ? std::nullopt : std::optional(Text(text)));
    });
    return pairs;
  }

 private:
  bool ok_ = true;
};

DeletionVector ParseDeletionVector(dom::element body, Fields& fields) {
  DeletionVector vector;
  fields.ForEach(body, [&](std::string_view name, dom::element value) {
    if (value.is_null()) return;
    if (name == "storageType") vector.storage_type = fields.Text(value);
    if (name == "pathOrInlineDv") vector.path_or_inline = fields.Text(value);
    if (name == "offset") vector.offset = fields.Get<int64_t>(value);
    if (name == "sizeInBytes") vector.size_in_bytes = fields.Get<int64_t>(value);
    if (name == "cardinality") vector.cardinality = fields.Get<int64_t>(value);
  });
  return vector;
}

void SetField(DataFile& file, std::string_view name, dom::element value, Fields& fields) {
  if (name == "path") file.path = fields.Text(value);
  if (name == "partitionValues") file.partition_values = fields.Pairs(value);
  if (name == "size") file.size = fields.Get<int64_t>(value);
  if (name == "modificationTime" || name == "deletionTimestamp") {
    file.time_ms = fields.Get<int64_t>(value);
  }
  if (name == "dataChange") file.data_change = fields.Get<bool>(value);
  if (name == "stats") file.stats = fields.Text(value);
  if (name == "tags") file.tags = fields.Pairs(value);
  if (name == "deletionVector") file.deletion_vector = ParseDeletionVector(value, fields);
  if (name == "baseRowId") file.base_row_id = fields.Get<int64_t>(value);
  if (name == "defaultRowCommitVersion") {
    file.default_row_commit_version = fields.Get<int64_t>(value);
  }
  if (name == "clusteringProvider") file.clustering_provider = fields.Text(value);
}

Status AddFileAction(std::string_view action, dom::element body, std::vector<DataFile>& files) {
  DataFile& file = files.emplace_back();
  Fields fields;
  fields.ForEach(body, [&](std::string_view name, dom::element value) {
    if (!value.is_null()) SetField(file, name, value, fields);
  });
  return fields.ok() && !file.path.empty() ? Status::OK() : Incomplete(action);
}

// File actions are nearly all of a log, so only they take the fast parser's path.
Status ParseLine(dom::parser& parser, std::string_view line, Actions& actions) {
  if (line.size() > kMaxActionBytes) {
    return Fail(ErrorKind::kFailed, "it is over the limit of 256 MiB for one action");
  }
  dom::object object;
  if (parser.parse(line.data(), line.size(), /*realloc_if_needed=*/false).get(object) !=
      simdjson::SUCCESS) {
    return Fail(ErrorKind::kFailed, "it is not a JSON object");
  }
  std::optional<Json> whole;
  for (const dom::key_value_pair action : object) {
    if (action.value.is_null()) continue;
    if (action.key == "add") {
      ARROW_RETURN_NOT_OK(AddFileAction(action.key, action.value, actions.adds));
    } else if (action.key == "remove") {
      ARROW_RETURN_NOT_OK(AddFileAction(action.key, action.value, actions.removes));
    } else if (action.key == "cdc") {
      ARROW_RETURN_NOT_OK(AddFileAction(action.key, action.value, actions.change_files));
    } else {
      const std::string name(action.key);
      if (!whole) whole = ParseJson(line);
      ARROW_RETURN_NOT_OK(AddTableAction(name, Member(*whole, name.c_str()), actions));
    }
  }
  return Status::OK();
}

Result<Protocol> ParseProtocol(const Json& body) {
  const auto version = [&](const char* name) {
    return static_cast<int>(std::clamp<int64_t>(IntMember(body, name).value_or(0), 0, INT32_MAX));
  };
  Protocol protocol{version("minReaderVersion"), version("minWriterVersion"),
                    StringsOf(Member(body, "readerFeatures")),
                    StringsOf(Member(body, "writerFeatures"))};
  if (protocol.min_reader_version == 0 || protocol.min_writer_version == 0) {
    return Incomplete("protocol");
  }
  return protocol;
}

Metadata ParseMetadata(const Json& body) {
  return {.id = StringMember(body, "id").value_or(""),
          .name = StringMember(body, "name"),
          .description = StringMember(body, "description"),
          .format = StringMember(Member(body, "format"), "provider").value_or("parquet"),
          .schema_string = StringMember(body, "schemaString").value_or(""),
          .partition_columns = StringsOf(Member(body, "partitionColumns")),
          .created_time_ms = IntMember(body, "createdTime"),
          .configuration = StringMapOf(Member(body, "configuration"))};
}

}  // namespace

Status AddTableAction(std::string_view name, const Json& body, Actions& actions) {
  if (name == "commitInfo") {
    actions.commit_info = body;
  } else if (name == "protocol") {
    ARROW_ASSIGN_OR_RAISE(actions.protocol, ParseProtocol(body));
  } else if (name == "metaData") {
    actions.metadata = ParseMetadata(body);
  } else if (name == "txn") {
    const auto app_id = StringMember(body, "appId");
    const auto version = IntMember(body, "version");
    if (!app_id || !version) return Incomplete(name);
    actions.txns.push_back({*app_id, *version, IntMember(body, "lastUpdated")});
  } else if (name == "domainMetadata") {
    const auto domain = StringMember(body, "domain");
    if (!domain) return Incomplete(name);
    actions.domains.push_back({*domain, StringMember(body, "configuration").value_or(""),
                               BoolMember(body, "removed").value_or(false)});
  } else if (name == "sidecar") {
    const auto path = StringMember(body, "path");
    if (!path) return Incomplete(name);
    actions.sidecars.push_back(*path);
  }
  return Status::OK();
}

Result<Actions> ParseActions(std::string text) {
  const size_t size = text.size();
  text.append(simdjson::SIMDJSON_PADDING, ' ');
  std::string_view rest(text.data(), size);
  if (Strip(rest).empty()) return Fail(ErrorKind::kFailed, "it is empty");
  dom::parser parser;
  Actions actions;
  for (int64_t number = 1; !rest.empty(); ++number) {
    const size_t end = std::min(rest.find('\n'), rest.size());
    const std::string_view line = Strip(rest.substr(0, end));
    rest.remove_prefix(std::min(end + 1, rest.size()));
    if (line.empty()) continue;
    const Status status = ParseLine(parser, line, actions);
    if (!status.ok()) return About(fmt::format("line {}", number), status);
  }
  return actions;
}

}  // namespace lakefeed::delta
