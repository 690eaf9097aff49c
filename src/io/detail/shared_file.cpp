#include "io/detail/shared_file.hpp"

#include <array>
#include <cerrno>
#include <cstring>
#include <utility>

#include "io/detail/hdf5.hpp"

namespace driftback::h5 {
namespace {

/// MPI's classes of error are vague, so the system's own is given if there was one.
template <class Call>
void checked_io(const Call& call) {
    errno = 0;
    const int code = call();
    if (code == MPI_SUCCESS) return;
    if (errno != 0) throw Failure(std::strerror(errno));
    std::array<char, MPI_MAX_ERROR_STRING> text{};
    int length = 0;
    MPI_Error_string(code, text.data(), &length);
    throw Failure(text.data());
}

}  // namespace

SharedFile::SharedFile(const Path& path) {
    checked_io(
        [&] { return MPI_File_open(MPI_COMM_SELF, path.c_str(), MPI_MODE_RDWR, MPI_INFO_NULL, &handle_); });
}

SharedFile::~SharedFile() {
    if (handle_ != MPI_FILE_NULL) MPI_File_close(&handle_);
}

void SharedFile::write(Count offset, const void* data, Count bytes) const {
    for_pieces({0, bytes}, Count{1} << 30, [&](IdRange piece) {
        checked_io([&] {
            MPI_Status status{};
            const int code =
                MPI_File_write_at(handle_, offset + piece.first, static_cast<const char*>(data) + piece.first,
                                  static_cast<int>(piece.count), MPI_BYTE, &status);
            if (code != MPI_SUCCESS) return code;
            // Open MPI reports a failed write only as a short count.
            int written = 0;
            MPI_Get_count(&status, MPI_BYTE, &written);
            return written == piece.count ? code : static_cast<int>(MPI_ERR_IO);
        });
    });
}

void SharedFile::sync_and_close() {
    checked_io([&] { return MPI_File_sync(handle_); });
    MPI_File handle = std::exchange(handle_, MPI_FILE_NULL);
    checked_io([&] { return MPI_File_close(&handle); });
}

}  // namespace driftback::h5
