#include "lakefeed/history/log/feed.h"

#include <algorithm>
#include <utility>

#include "lakefeed/core/calendar.h"
#include "lakefeed/history/index/sealed_text.h"
#include "lakefeed/history/load/rebuild.h"
#include "lakefeed/history/log/log_plan.h"
#include "lakefeed/history/log/lookup_file.h"

namespace lakefeed::history {
namespace {

// A quiet table commits its position alone once the server keeps this much, or this long, for it.
constexpr int64_t kIdleBytes = 64 * kMiB;
constexpr int64_t kIdleMs = 3'600'000;

std::string Digest(const std::string& first, const std::string& second) {
  return fmt::format("{:016x}", HashBytes(second, HashBytes(first)));
}

Status CheckKey(const Plan& plan) {
  for (const int position : plan.key) {
    const ColumnPlan& column = plan.columns[position];
    if (plan.settings.mirror && arrow::is_nested(column.field->type()->id())) {
      return Fail(ErrorKind::kUsage,
                  "--detect log cannot merge into a mirror by an array; store the key as string "
                  "with --type");
    }
    if (!column.is_lossless() && !plan.settings.shape.filter.empty()) {
      return Fail(ErrorKind::kUsage,
                  "under --detect log, a row that --where leaves out could be taken for another "
                  "once --trim or --type has changed its key '{}'; leave out one of them",
                  column.source_name);
    }
  }
  return Status::OK();
}

}  // namespace

Status Feed::OpenWithSource(const std::string& snapshot) {
  replay_.reset();
  session_.reset();
  ARROW_RETURN_NOT_OK(context_.cancellation().Check());
  if (!claim_) {
    ARROW_ASSIGN_OR_RAISE(claim_, Claim::Make(options_, context_));
  }
  ARROW_ASSIGN_OR_RAISE(delta::Table table, claim_->OpenTable());
  ARROW_ASSIGN_OR_RAISE(Session session,
                        Session::Open(options_, std::move(table), context_, snapshot));
  ARROW_RETURN_NOT_OK(CheckKey(session.plan));
  source_ = {.plan = PlanForLog(session.plan),
             .relation_fingerprint = session.source->relation().fingerprint};
  auto logged = session.source->DescribeLog(RequestFor(source_.plan));
  ARROW_RETURN_NOT_OK(About(session.label, logged.status()));
  source_.table = std::move(*logged);
  fingerprint_ = Digest(session.plan.fingerprint, source_.table->fingerprint);
  session_ = std::make_unique<Session>(std::move(session));
  return Status::OK();
}

Status Feed::Open(const std::string& snapshot) {
  ARROW_RETURN_NOT_OK(OpenWithSource(snapshot));
  session_->source.reset();
  return Status::OK();
}

void Feed::Demote(Standing standing, std::string reason) {
  if (standing <= standing_) return;
  standing_ = standing;
  reason_ = std::move(reason);
}

void Feed::Judge(const std::string& slot, const db::SlotState& state, const std::string& coverage) {
  const Plan& plan = session_->plan;
  const std::optional<LogMark> found = FindLogMark(table());
  mark_ = found.value_or(LogMark());
  position_ = std::max(position_, mark_.position);
  const std::string wanted = Digest(session_->moment.lineage, coverage);
  if (!found || found->slot != slot) {
    if (found) context_.Notice(LeftSlotNotice(*found));
    Demote(Standing::kLost, "the table's rows were not last written from this slot");
  } else if (!state.oldest) {
    Demote(Standing::kLost, fmt::format("the slot {} was dropped or invalidated", slot));
  } else if (*state.oldest > found->position || state.newest < found->position ||
             found->coverage != wanted) {
    Demote(Standing::kLost, fmt::format("the slot {} has a gap since the last load", slot));
  } else if (found->fingerprint != fingerprint_) {
    // A mirror has no use for the states in between.
    // Under other masks, stored values cannot stand in for those that the log leaves out.
    const Shape& shape = plan.settings.shape;
    const Shape& before = session_->history ? session_->history->settings.shape : shape;
    const bool replays = !plan.key_changed && !plan.key_respelled && !plan.settings.mirror &&
                         before.masks == shape.masks && before.mask_key_id == shape.mask_key_id;
    Demote(replays ? Standing::kDoubtful : Standing::kLost,
           "the server restarted, or the table was altered, truncated or given other options");
  }
  source_.values_rewritten = mark_.storage_stamp != Checksum(source_.table->storage_stamp) &&
                             mark_.column_stamp != Checksum(source_.table->column_stamp);
  mark_.slot = slot;
  mark_.coverage = wanted;
}

Result<db::LogReader> Feed::BeginReplay(db::ChangeLog& log, std::shared_ptr<Spill> spill) {
  session_->workspace.spill = std::move(spill);
  auto index = ObtainKeyIndex(*session_, !index_damaged_);
  ARROW_RETURN_NOT_OK(About(session_->label, index.status()));
  index_ = std::move(*index);
  replay_ = std::make_unique<Replay>(*session_, index_, source_, log);
  return db::LogReader{.table = source_.table,
                       .position = position_,
                       .lenient = standing_ != Standing::kCurrent,
                       .take = [this](db::ChangeBatch batch) {
                         return About(session_->label, replay_->Take(std::move(batch)));
                       }};
}

Status Feed::Commit(const db::LogReader& reader, int64_t idle_bytes) {
  auto replayed = std::exchange(replay_, nullptr)->Finish(reader);
  ARROW_RETURN_NOT_OK(About(session_->label, replayed.status()));
  if (replayed->stuck || replayed->contradicted) {
    Demote(reader.lenient ? Standing::kLost : Standing::kDoubtful,
           replayed->stuck ? "a change was made under other columns, or left out a value that "
                             "REPLICA IDENTITY FULL would have sent"
                           : "a change did not fit the table's rows");
  }
  if (replayed->contradicted || (options_.dry_run && standing_ != Standing::kCurrent))
    return Status::OK();
  position_ = replayed->position;
  if (reader.lenient && !replayed->changes.any()) return Status::OK();
  const int64_t unrecorded = position_ - mark_.position;
  LogCommit commit{.mark = mark_,
                   .forced = unrecorded > std::min(kIdleBytes - 1, idle_bytes) ||
                             (unrecorded > 0 && NowMillis() - mark_.written_ms >= kIdleMs),
                   .last_timestamp_micros = replayed->last_timestamp_micros};
  commit.mark.position = position_;
  // Were the options changed back before the comparison, it must happen all the same.
  if (standing_ != Standing::kCurrent) commit.mark.fingerprint.clear();
  return Land(std::exchange(index_, {}), std::move(replayed->changes), commit);
}

Status Feed::Compare(const db::LogSnapshot& snapshot) {
  ARROW_RETURN_NOT_OK(OpenWithSource(snapshot.id));
  auto index = ObtainKeyIndex(*session_, !index_damaged_);
  ARROW_RETURN_NOT_OK(About(session_->label, index.status()));
  ARROW_RETURN_NOT_OK(
      Land(std::move(*index), std::nullopt,
           {{mark_.slot, snapshot.position, mark_.coverage, fingerprint_, 0,
             Checksum(source_.table->storage_stamp), Checksum(source_.table->column_stamp)},
            true}));
  if (session_->history) {
    context_.Notice(fmt::format("{}: every row was compared, since {} (version {})",
                                session_->label, reason_, result_.version.value_or(0)));
  }
  position_ = snapshot.position;
  standing_ = Standing::kCurrent;
  return Status::OK();
}

Status Feed::Land(KeyIndex index, std::optional<Changes> changes, const LogCommit& commit) {
  ARROW_ASSIGN_OR_RAISE(
      const LoadResult result,
      CommitChanges(*session_, std::move(index), std::move(changes), claim_->NewId(), commit));
  index_damaged_ = false;
  AddUp(result_, result);
  if (options_.dry_run || result.version == table().version()) return Status::OK();
  mark_ = commit.mark;
  claim_->NoteSuccess();
  // A look-up file can also be made when it is needed, but that run would then be a slow one.
  if (const auto latest = table().Latest(); latest.ok())
    std::ignore = TendLookupFiles(session_->workspace, *latest, session_->plan.settings.key);
  return Status::OK();
}

void Feed::Reset(const Status& failure) {
  replay_.reset();
  session_.reset();
  position_ = 0;
  standing_ = Standing::kCurrent;
  index_damaged_ |= IsKind(failure, ErrorKind::kDamagedCache);
}

LoadResult Feed::TakeResult() {
  LoadResult rest{.source = result_.source, .version = result_.version, .rows = result_.rows};
  if (result_.method.empty()) result_.method = "log";
  return std::exchange(result_, std::move(rest));
}

}  // namespace lakefeed::history
