#include "lakefeed/files/xlsx/xml_part.h"

#include <expat.h>

#include <utility>

#include "lakefeed/core/budget.h"

namespace lakefeed::files::xlsx {
namespace {

constexpr int kChunkBytes = 64 * kKiB;
constexpr int64_t kMaxElementBytes = 4 * kMiB;
constexpr size_t kMaxDepth = 64;

std::string_view LocalName(std::string_view name) { return name.substr(name.rfind(':') + 1); }

}  // namespace

std::string_view Element::operator[](std::string_view attribute) const {
  for (const char** pair = attributes; pair != nullptr && *pair != nullptr; pair += 2) {
    const std::string_view given = pair[0];
    if (LocalName(given) == attribute && !given.starts_with("xmlns:")) return pair[1];
  }
  return {};
}

Result<std::unique_ptr<XmlPart>> XmlPart::Open(const InputFile& file, const std::string& name,
                                               XmlHandlers handlers) {
  auto part = std::make_unique<XmlPart>();
  part->name_ = name;
  part->cancellation_ = &file.cancellation();
  part->handlers_ = std::move(handlers);
  ARROW_ASSIGN_OR_RAISE(part->member_, ZipMember::Open(file.raw(), name));
  if (!part->member_) return part->Malformed("it is missing");
  part->parser_ = {XML_ParserCreate(nullptr), XML_ParserFree};
  XML_Parser parser = part->parser_.get();
  if (parser == nullptr) return Status::OutOfMemory("no memory for an XML parser");
  XML_SetUserData(parser, part.get());
  XML_SetElementHandler(
      parser,
      [](void* self, const char* element, const char** attributes) {
        auto& in = *static_cast<XmlPart*>(self);
        if (in.status_.ok()) in.AfterTag(in.Start(element, attributes));
      },
      [](void* self, const char*) {
        auto& in = *static_cast<XmlPart*>(self);
        if (in.status_.ok()) in.AfterTag(in.End());
      });
  XML_SetCharacterDataHandler(parser, [](void* self, const char* text, int size) {
    static_cast<XmlPart*>(self)->text_.append(text, size);
  });
  // The format forbids these, and their entities can grow without bound.
  XML_SetStartDoctypeDeclHandler(parser,
                                 [](void* self, const char*, const char*, const char*, int) {
                                   auto& in = *static_cast<XmlPart*>(self);
                                   in.AfterTag(in.Malformed("it has a DOCTYPE"));
                                 });
  return part;
}

Status XmlPart::Parse(const InputFile& file, const std::string& name, XmlHandlers handlers) {
  ARROW_ASSIGN_OR_RAISE(const auto part, Open(file, name, std::move(handlers)));
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const bool more, part->Advance());
    if (!more) return Status::OK();
  }
}

Result<bool> XmlPart::Advance() {
  if (finished_) return false;
  ARROW_RETURN_NOT_OK(cancellation_->Check());
  auto* buffer = static_cast<char*>(XML_GetBuffer(parser_.get(), kChunkBytes));
  if (buffer == nullptr) return Status::OutOfMemory("no memory for an XML parser");
  ARROW_ASSIGN_OR_RAISE(const int got, member_->Read({buffer, kChunkBytes}));
  finished_ = got == 0;
  bytes_since_tag_ += got;
  if (bytes_since_tag_ > kMaxElementBytes) return Malformed("one element has over 4 MB");
  const XML_Status parsed = XML_ParseBuffer(parser_.get(), got, finished_ ? 1 : 0);
  ARROW_RETURN_NOT_OK(status_);
  if (parsed != XML_STATUS_OK) return Malformed(XML_ErrorString(XML_GetErrorCode(parser_.get())));
  return true;
}

Element XmlPart::Current(const char** attributes) const {
  const size_t depth = open_elements_.size();
  return {open_elements_.back(), depth > 1 ? open_elements_[depth - 2] : std::string_view(),
          attributes};
}

Status XmlPart::Start(const char* name, const char** attributes) {
  if (open_elements_.size() == kMaxDepth) return Malformed("it nests too deeply");
  open_elements_.emplace_back(LocalName(name));
  return handlers_.start(Current(attributes));
}

Status XmlPart::End() {
  const Status status = handlers_.end ? handlers_.end(Current(nullptr), text_) : Status::OK();
  open_elements_.pop_back();
  return status;
}

void XmlPart::AfterTag(const Status& status) {
  text_.clear();
  bytes_since_tag_ = 0;
  if (status.ok()) return;
  status_ = status;
  XML_StopParser(parser_.get(), XML_FALSE);
}

Status XmlPart::Malformed(std::string_view why) const {
  return Fail(ErrorKind::kData, "its part {} is damaged: {}; save the workbook again",
              Excerpt(name_), why);
}

}  // namespace lakefeed::files::xlsx
