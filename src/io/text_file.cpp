#include "io/text_file.hpp"

#include <fmt/format.h>
#include <iconv.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <type_traits>
#include <utility>

#include "core/errors.hpp"
#include "io/text.hpp"

namespace driftback {

struct TextFile::Source {
    Path path;
    Count most_bytes;
    std::unique_ptr<gzFile_s, int (*)(gzFile)> file{nullptr, gzclose};  // zlib reads plain files as they are
    std::unique_ptr<std::remove_pointer_t<iconv_t>, int (*)(iconv_t)> from_utf16{nullptr, iconv_close};
    std::string undecoded = {};
    Count bytes = 0;

    [[noreturn]] void fail(const std::string& cause) const { throw InputError(path.string() + ": " + cause); }

    std::string read() {
        std::string piece(1 << 16, '\0');
        piece.resize(std::max(gzread(file.get(), piece.data(), piece.size()), 0));
        int error = Z_OK;
        gzerror(file.get(), &error);
        if (error != Z_OK) fail(error == Z_ERRNO ? "cannot be read" : "is a damaged or cut gzip file");
        bytes += std::ssize(piece);
        if (bytes > most_bytes)
            fail(fmt::format("unpacks to more than the limit of {}",
                             format_bytes(static_cast<double>(most_bytes))));
        return piece;
    }

    std::string decode(const std::string& piece) {
        undecoded += piece;
        std::string text(2 * undecoded.size(), '\0');
        char* from = undecoded.data();
        char* to = text.data();
        std::size_t unread = undecoded.size();
        std::size_t room = text.size();
        iconv(from_utf16.get(), &from, &unread, &to, &room);
        // A piece may end within a character.
        if (unread > 0 && (errno != EINVAL || piece.empty())) fail("starts as UTF-16, but is damaged or cut");
        undecoded.erase(0, undecoded.size() - unread);
        text.resize(text.size() - room);
        return text;
    }
};

TextFile::TextFile(const Path& path, Count most_bytes) : source_(new Source{path, most_bytes}) {
    open_input(path, most_bytes);
    source_->file.reset(gzopen(path.c_str(), "rb"));
    if (!source_->file) source_->fail("cannot be read");
    text_ = source_->read();
    if (text_.starts_with("\xFF\xFE") || text_.starts_with("\xFE\xFF")) {
        source_->from_utf16.reset(iconv_open("UTF-8", "UTF-16"));
        text_ = source_->decode(text_);
    }
    if (text_.starts_with("\xEF\xBB\xBF")) at_ = 3;
}

TextFile::~TextFile() = default;

bool TextFile::refill() {
    if (at_ < text_.size()) return true;
    text_ = source_->read();
    if (source_->from_utf16) text_ = source_->decode(text_);
    at_ = 0;
    return !text_.empty();
}

bool TextFile::read_line(std::string& line, Count longest) {
    line.clear();
    while (std::ssize(line) <= longest && refill()) {
        const char* first = text_.data() + at_;
        const char* last = text_.data() + text_.size();
        const char* end = std::find_if(first, last, [](char c) { return c == '\n' || c == '\r'; });
        line.append(first, std::min(end + 1, last));
        at_ = std::min(end + 1, last) - text_.data();
        if (end == last) continue;
        if (line.ends_with('\r') && refill() && text_[at_] == '\n') line.push_back(text_[at_++]);
        break;
    }
    return !line.empty();
}

std::string TextFile::read_all() {
    std::string all;
    while (refill()) all.append(text_, std::exchange(at_, text_.size()));
    return all;
}

}  // namespace driftback
