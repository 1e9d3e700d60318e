#include "lakefeed/files/text_stream.h"

#include <iconv.h>

#include <cerrno>
#include <utility>

#include <arrow/buffer.h>

#include "lakefeed/core/budget.h"

namespace lakefeed::files {
namespace {

using namespace std::string_view_literals;

constexpr int64_t kChunkBytes = 256 * kKiB;
constexpr int64_t kMaxRowBytes = 64 * kMiB;
constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
// Western European words never have this many accented letters in a row.
constexpr size_t kForeignRunBytes = 5;

bool IsHigh(char byte) { return static_cast<uint8_t>(byte) >= 0x80; }

int64_t CountLines(std::string_view text) {
  int64_t lines = 0;
  for (size_t at = 0; (at = text.find('\n', at)) != std::string_view::npos; ++at) ++lines;
  for (size_t at = 0; (at = text.find('\r', at)) != std::string_view::npos; ++at) {
    if (text.substr(at + 1, 1) != "\n") ++lines;
  }
  return lines;
}

Result<std::string> ReadChunk(arrow::io::InputStream& bytes, int64_t size) {
  const auto chunk = bytes.Read(size);
  if (chunk.ok()) return (*chunk)->ToString();
  return Fail(ErrorKind::kData, "it is damaged: {}", chunk.status().message());
}

std::optional<std::string> EncodingByStart(std::string_view start) {
  if (start.starts_with(kByteOrderMark)) return "UTF-8";
  if (start.starts_with("\xFF\xFE\0\0"sv)) return "UTF-32LE";
  if (start.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32BE";
  if (start.starts_with("\xFF\xFE")) return "UTF-16LE";
  if (start.starts_with("\xFE\xFF")) return "UTF-16BE";
  // Without a mark, UTF-16 shows in the zero half of its first line break or its first letter.
  if (start.size() < 2 || !Contains(start.substr(0, start.find('\n')), '\0')) return std::nullopt;
  return start.find('\0') % 2 == 0 ? "UTF-16BE" : "UTF-16LE";
}

/// What the runs of bytes outside ASCII look like.
struct Census {
  bool utf8 = false;
  bool foreign = false;
  int64_t line = 1;
  int64_t invalid_line = 0;
  std::string invalid;

  void Add(std::string_view text) {
    for (size_t at = 0; at < text.size(); ++at) {
      if (text[at] == '\n') ++line;
      const size_t begin = at;
      while (at < text.size() && IsHigh(text[at])) ++at;
      if (at > begin) AddRun(text.substr(begin, at-- - begin));
    }
  }

  void AddRun(std::string_view run) {
    if (IsUtf8(run)) {
      utf8 = true;
      return;
    }
    foreign |= run.size() >= kForeignRunBytes;
    if (invalid_line > 0) return;
    invalid_line = line;
    invalid = Excerpt(run);
  }
};

}  // namespace

std::string LineName(int64_t line) { return fmt::format("line {}", line); }

Result<TextFile> DetectEncoding(const InputFile& file, const std::optional<std::string>& given,
                                Context& context) {
  // iconv would take "//IGNORE" as leave to drop characters.
  if (given && (given->empty() || Contains(*given, '/'))) {
    return Fail(ErrorKind::kUsage, "--encoding takes a name such as windows-1250");
  }
  if (given) return TextFile{file, *given};
  ARROW_ASSIGN_OR_RAISE(const auto bytes, file.Stream());
  ARROW_ASSIGN_OR_RAISE(std::string text, ReadChunk(*bytes, kChunkBytes));
  if (const auto encoding = EncodingByStart(text)) return TextFile{file, *encoding};
  Census census;
  while (!text.empty()) {
    ARROW_RETURN_NOT_OK(context.cancellation().Check());
    ARROW_ASSIGN_OR_RAISE(const std::string next, ReadChunk(*bytes, kChunkBytes));
    size_t whole = text.size();
    if (!next.empty() && std::ssize(text) < kMaxRowBytes) {
      while (whole > 0 && IsHigh(text[whole - 1])) --whole;
    }
    census.Add(std::string_view(text).substr(0, whole));
    text.erase(0, whole).append(next);
  }
  if (census.invalid_line == 0) return TextFile{file, ""};
  if (census.utf8 || census.foreign) {
    return Fail(ErrorKind::kData,
                "line {}: '{}' is not UTF-8, and the file does not look like Windows-1252 either; "
                "name its encoding with --encoding",
                census.invalid_line, census.invalid);
  }
  context.Notice(
      fmt::format("line {} is not UTF-8, so the file is read as Windows-1252; "
                  "--encoding names another encoding",
                  census.invalid_line));
  return TextFile{file, "WINDOWS-1252"};
}

Result<std::unique_ptr<TextStream>> TextStream::Open(const TextFile& text) {
  auto stream = std::make_unique<TextStream>();
  stream->text_ = text;
  ARROW_ASSIGN_OR_RAISE(stream->bytes_, text.file.Stream());
  if (text.encoding.empty()) return stream;
  iconv_t converter = iconv_open("UTF-8", text.encoding.c_str());
  if (reinterpret_cast<intptr_t>(converter) == -1) {
    return Fail(ErrorKind::kUsage, "there is no encoding '{}'; `iconv -l` lists them",
                Excerpt(text.encoding));
  }
  stream->converter_.reset(converter, iconv_close);
  return stream;
}

void TextStream::Consume(size_t bytes) {
  line_ += CountLines(rest().substr(0, bytes));
  consumed_ += bytes;
}

Status TextStream::Extend() {
  ARROW_RETURN_NOT_OK(text_.file.cancellation().Check());
  window_.erase(0, std::exchange(consumed_, 0));
  if (std::ssize(window_) > kMaxRowBytes) {
    return Fail(ErrorKind::kData, "line {}: the row exceeds {}; is a quote or bracket left open?",
                line_, FormatSize(kMaxRowBytes));
  }
  // Doubling keeps the cost of scanning a long row again and again linear.
  ARROW_ASSIGN_OR_RAISE(const std::string chunk,
                        ReadChunk(*bytes_, std::max<int64_t>(kChunkBytes, std::ssize(window_))));
  ended_ = chunk.empty();
  (converter_ ? undecoded_ : window_).append(chunk);
  if (converter_) ARROW_RETURN_NOT_OK(Decode());
  if (!std::exchange(started_, true)) {
    while (rest().starts_with(kByteOrderMark)) consumed_ += kByteOrderMark.size();
  }
  return Status::OK();
}

Status TextStream::Decode() {
  char* in = undecoded_.data();
  size_t in_left = undecoded_.size();
  int error = E2BIG;
  while (error == E2BIG) {
    size_t out_left = (2 * in_left) + 16;
    window_.resize(window_.size() + out_left);
    char* out = &window_[window_.size() - out_left];
    // Some encodings hold a letter back, in case an accent follows, until they are flushed.
    const bool flush = ended_ && in_left == 0;
    const size_t result = iconv(converter_.get(), flush ? nullptr : &in, &in_left, &out, &out_left);
    error = result == SIZE_MAX ? errno : 0;
    window_.resize(window_.size() - out_left);
  }
  undecoded_.erase(0, undecoded_.size() - in_left);
  if (error == 0 || (error == EINVAL && !ended_)) return Status::OK();
  return Fail(ErrorKind::kData,
              "line {}: the byte 0x{} is not valid {}; name the file's encoding with --encoding",
              line_ + CountLines(rest()), Hex(undecoded_.substr(0, 1)), text_.encoding);
}

Result<std::string> ReadTextUpTo(const std::string& path, size_t max_bytes, Context& context) {
  ARROW_ASSIGN_OR_RAISE(const InputFile file, InputFile::Open(path, context));
  ARROW_ASSIGN_OR_RAISE(const auto text, DetectEncoding(file, std::nullopt, context));
  ARROW_ASSIGN_OR_RAISE(const auto stream, TextStream::Open(text));
  while (!stream->ended() && stream->rest().size() <= max_bytes)
    ARROW_RETURN_NOT_OK(stream->Extend());
  return std::string(stream->rest());
}

}  // namespace lakefeed::files
