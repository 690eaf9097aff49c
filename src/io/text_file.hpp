#pragma once

#include <memory>
#include <string>

#include "io/files.hpp"

namespace driftback {

/// A user's text, as UTF-8 without a byte-order mark. The file may be gzipped, and may be UTF-16 with such a
/// mark. Every failure is an InputError.
class TextFile {
public:
    /// The limit is on the text, however small it packs.
    TextFile(const Path& path, Count most_bytes);
    ~TextFile();

    /// Reads up to and including the next LF, CR or CRLF, or a little past `longest` bytes. False at the end.
    bool read_line(std::string& line, Count longest);
    std::string read_all();

private:
    struct Source;

    /// False at the end of the file.
    bool refill();

    std::unique_ptr<Source> source_;
    std::string text_;
    std::size_t at_ = 0;
};

}  // namespace driftback
