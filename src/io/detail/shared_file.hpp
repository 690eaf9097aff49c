#pragma once

#include <mpi.h>

#include "io/files.hpp"

namespace driftback::h5 {

/// One rank's hold on a file of which other ranks write other parts. MPI-IO knows what each file system needs
/// for that, such as locks on NFS. The rank opens the file by itself, so that no call is collective and any
/// may fail alone. Each throws a Failure if it does.
class SharedFile {
public:
    explicit SharedFile(const Path& path);
    SharedFile(const SharedFile&) = delete;
    SharedFile& operator=(const SharedFile&) = delete;
    ~SharedFile();

    void write(Count offset, const void* data, Count bytes) const;
    void sync_and_close();

private:
    MPI_File handle_ = MPI_FILE_NULL;
};

}  // namespace driftback::h5
