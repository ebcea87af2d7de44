#include "walpost/postgres/copy_reader.h"

#include <cstring>

#include "absl/strings/str_cat.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"

namespace walpost {
namespace {

constexpr absl::Duration kCopySilence = absl::Milliseconds(500);

char Unescaped(char letter) {
  constexpr absl::string_view kLetters = "bfnrtv";
  constexpr absl::string_view kControls = "\b\f\n\r\t\v";
  const size_t index = kLetters.find(letter);
  return index == absl::string_view::npos ? letter : kControls[index];
}

Cell UnescapeField(char* begin, char* end) {
  auto* in = static_cast<char*>(std::memchr(begin, '\\', end - begin));
  if (in == nullptr) return Cell::Text(absl::string_view(begin, end - begin));
  if (absl::string_view(begin, end - begin) == "\\N") return Cell::Null();
  char* out = in;
  while (in < end) {
    const char c = *in++;
    *out++ = c == '\\' && in < end ? Unescaped(*in++) : c;
  }
  return Cell::Text(absl::string_view(begin, out - begin));
}

}  // namespace

CopyReader::~CopyReader() {
  if (active_) connection_.Cancel();
}

absl::Status CopyReader::Start(const std::string& sql) {
  RETURN_IF_ERROR(connection_.Execute(sql, while_silent_).status());
  active_ = true;
  return absl::OkStatus();
}

absl::StatusOr<bool> CopyReader::Next(CopyRow& row) {
  while (true) {
    ASSIGN_OR_RETURN(const Connection::Copy copy, connection_.TakeCopyData(row.data));
    if (copy == Connection::Copy::kData) [[likely]] {
      SplitCopyLine({row.data.bytes.get(), row.data.size_bytes}, row.cells);
      return true;
    }
    if (copy == Connection::Copy::kEnded) {
      active_ = false;
      return false;
    }
    if (connection_.clock().stop_requested()) return StopRequested();
    if (!connection_.Await(kCopySilence) && while_silent_) RETURN_IF_ERROR(while_silent_());
    RETURN_IF_ERROR(connection_.Consume());
  }
}

std::string CopyOutSql(absl::string_view select, absl::string_view encoding) {
  return absl::StrCat("COPY (", select, ") TO STDOUT WITH (ENCODING ", QuoteLiteral(encoding), ")");
}

void SplitCopyLine(std::span<char> line, std::vector<Cell>& cells) {
  cells.clear();
  char* begin = line.data();
  char* const end = begin + line.size() - (!line.empty() && line.back() == '\n' ? 1 : 0);
  while (auto* tab = static_cast<char*>(std::memchr(begin, '\t', end - begin))) {
    cells.push_back(UnescapeField(begin, tab));
    begin = tab + 1;
  }
  cells.push_back(UnescapeField(begin, end));
}

}  // namespace walpost
