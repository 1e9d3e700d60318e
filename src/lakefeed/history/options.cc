#include "lakefeed/history/options.h"

#include <algorithm>
#include <array>

#include "lakefeed/core/secrets.h"
#include "lakefeed/history/format/masks.h"
#include "lakefeed/history/slots.h"
#include "lakefeed/storage/options.h"

namespace lakefeed::history {
namespace {

constexpr std::array<std::string_view, 7> kModeNames = {
    "history",   "force_full", "append_inserts", "simple_delta", "simple_delta_check",
    "overwrite", "mirror"};
constexpr std::array<std::string_view, 4> kDetectNames = {"auto", "version", "compare", "log"};
constexpr std::array<std::string_view, 3> kDigestUseNames = {"auto", "always", "never"};
constexpr int64_t kLongestIntervalMs = 7 * 86'400'000;

Result<std::optional<DeleteLimit>> ParseDeleteLimit(const std::optional<std::string>& given) {
  if (!given) return std::nullopt;
  const std::string_view text = Strip(*given);
  if (const auto count = ParseNumber<uint64_t>(text)) {
    return DeleteLimit{static_cast<double>(*count), false};
  }
  const bool percent = text.ends_with('%');
  const double share = ParseNumber<double>(Strip(text, "% ")).value_or(-1) / (percent ? 100 : 1);
  if (share >= 0 && share <= 1) return DeleteLimit{share, true};
  return Fail(ErrorKind::kUsage,
              "--max-deletes takes a count such as 1000 or a share such as 5%, not '{}'", text);
}

/// Whether the second of two choices was made, if either was.
std::optional<bool> IsSecond(Arguments& arguments, const char* name, std::string_view first,
                             std::string_view second) {
  const auto choice = arguments.Choice(name, std::array{first, second});
  return choice ? std::optional(*choice == 1) : std::nullopt;
}

void ParseLogOptions(Arguments& in, LoadOptions& options) {
  const auto slot = in.Text("slot");
  const auto commit_bytes = in.Size("commit_size");
  const auto interval_ms = in.DurationMs("interval");
  options.log = {slot.value_or(""), commit_bytes.value_or(options.log.commit_bytes)};
  options.follow = in.Flag("follow").value_or(false);
  options.follow_interval_ms = interval_ms.value_or(options.follow_interval_ms);
  if (options.detect != Detect::kLog) {
    if (slot || commit_bytes) in.Reject("--slot and --commit-size need --detect log");
  } else if (options.mode != Mode::kHistory && options.mode != Mode::kMirror) {
    in.Reject("--detect log needs --mode history or mirror");
  }
  if (interval_ms && !options.follow) in.Reject("--interval needs --follow");
  if (options.follow && options.dry_run) in.Reject("give --follow or --dry-run, not both");
  if (commit_bytes == 0) in.Reject("--commit-size cannot be zero");
  if (options.follow_interval_ms < 1 || options.follow_interval_ms > kLongestIntervalMs)
    in.Reject("--interval must be between 1ms and 7 days");
}

void ParseMasks(Arguments& in, LoadOptions& options) {
  for (const char* name : {"mask", "masks"}) {
    // A null is the mask of that name, and not one that was left out.
    Json given = {{name, in.Take(name)}};
    for (Json& mask : given[name]) {
      if (mask.is_null() && given[name].is_object()) mask = "null";
    }
    Arguments masks(given);
    for (const auto& [column, mask] : masks.Pairs(name)) {
      const std::string& lower = options.shape.masks[column] = Lower(mask);
      if (!ParseMask(lower) && lower != "none")
        in.Reject(fmt::format("--mask takes COL=null, COL=hash or COL=none, not '{}'", mask));
    }
    if (const Status status = masks.Finish(); !status.ok()) in.Reject(status.message());
  }
  const Json& key = in.Take("mask_key");
  if (key.is_string()) options.mask_key = key.get<std::string>();
  if (!key.is_string() && !key.is_null()) in.Reject("mask_key must be a string");
  if (!options.mask_key.empty()) RegisterSecret(options.mask_key);
}

void ParseDropIn(const Json& given, LoadOptions& options) {
  if (!given.is_object()) return;
  options.drop_in = {StringMember(given, "delta_column").value_or(""),
                     BoolMember(given, "shows_row_version").value_or(false),
                     BoolMember(given, "zoneless_clock").value_or(false)};
  options.shape.stored_names = StringMapOf(Member(given, "stored_names"));
}

}  // namespace

std::string_view ModeName(Mode mode) { return kModeNames[static_cast<size_t>(mode)]; }

bool UsesCursor(Mode mode) {
  return mode == Mode::kAppendInserts || mode == Mode::kSimpleDelta ||
         mode == Mode::kSimpleDeltaCheck;
}

bool DeleteLimit::Allows(int64_t deleted, int64_t live) const {
  if (!is_share) return static_cast<double>(deleted) <= value;
  constexpr double kRoundingSlack = 1e-6;
  return static_cast<double>(deleted) <= (value * static_cast<double>(live)) + kRoundingSlack;
}

std::string DeleteLimit::ToString() const {
  return is_share ? fmt::format("{:g}%", value * 100) : fmt::format("{:.0f}", value);
}

std::optional<bool> TakePartitioning(Arguments& in) {
  return IsSecond(in, "partition_by", "none", "load_month");
}

Result<LoadOptions> ParseLoadOptions(const Json& arguments) {
  Arguments in(arguments);
  LoadOptions options{
      .source = in.Text("source").value_or(""),
      .selector = {in.Text("table").value_or(""), in.Text("query").value_or("")},
      .target = in.Text("target").value_or(""),
      .storage_options = storage::TakeOptions(in),
      .key = in.List("key"),
      .mode = static_cast<Mode>(in.Choice("mode", kModeNames).value_or(0)),
      .detect = static_cast<Detect>(in.Choice("detect", kDetectNames).value_or(0)),
      .delta_column = in.Text("delta_column").value_or(""),
      .shape = {.filter = in.Text("where"),
                .columns = in.List("columns"),
                .exclude = in.List("exclude"),
                .renames = in.Map("rename"),
                .types = in.Map("types"),
                .trim = in.Flag("trim"),
                .naive_timestamps_as_utc = IsSecond(in, "naive_timestamps", "ntz", "utc"),
                .misfits_as_null = IsSecond(in, "on_misfit", "refuse", "null")},
      .fail_on_drift = IsSecond(in, "schema_drift", "follow", "fail").value_or(false),
      .accept_changes = in.Flag("accept_changes").value_or(false),
      .workers = in.Number<int>("workers"),
      .memory_bytes = in.Size("memory"),
      .dry_run = in.Flag("dry_run").value_or(false),
      .max_rows_per_second = in.Number<int64_t>("max_rows_per_second"),
      .target_file_bytes = in.Size("target_file_size"),
      .range_digests =
          static_cast<DigestUse>(in.Choice("range_digests", kDigestUseNames).value_or(0))};
  if (options.max_rows_per_second.value_or(1) < 1) {
    in.Reject("--max-rows-per-second must be at least 1; leave it out for no limit");
  }
  if (options.target_file_bytes == 0) in.Reject("--target-file-size cannot be zero");
  ARROW_ASSIGN_OR_RAISE(options.max_deletes, ParseDeleteLimit(in.Text("max_deletes")));
  options.by_month = TakePartitioning(in);
  options.current_table = in.Text("current_table").value_or("");
  if (options.mode == Mode::kMirror &&
      (options.by_month == true || !options.current_table.empty())) {
    in.Reject(
        "a mirror has only current rows, so it takes neither --partition-by nor --current-table");
  }
  ParseLogOptions(in, options);
  ParseMasks(in, options);
  ParseDropIn(in.Take("sql2deltalake"), options);
  ARROW_RETURN_NOT_OK(in.Finish());
  ARROW_RETURN_NOT_OK(CheckSlotName(options.log.slot));
  return options;
}

}  // namespace lakefeed::history
