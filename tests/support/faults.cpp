// Preloaded into the program, this makes one call fail on the rank FAULT_RANK. FAULT names the call: open,
// write, sync, close or allocation. It is the first of its kind after the file FAULT_AFTER has appeared and
// FAULT_SKIP more have gone by.

#include <mpi.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <new>
#include <string>

namespace {

std::atomic<bool> armed = false;
std::atomic<long> to_skip = 0;

bool fails(const char* call) {
    return armed && std::strcmp(std::getenv("FAULT"), call) == 0 && to_skip-- == 0;
}

int unless_it_fails(const char* call, int code) {
    if (!fails(call)) return code;
    errno = EIO;
    return MPI_ERR_IO;
}

void* allocated(void* memory) {
    if (memory != nullptr && !fails("allocation")) return memory;
    std::free(memory);
    throw std::bad_alloc();
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): each MPI has its own names

/// The ranks make this call whenever they agree on errors.
int MPI_Iallreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op operation, MPI_Comm comm,
                   MPI_Request* request) {
    int rank = 0;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (!armed && rank == std::stoi(std::getenv("FAULT_RANK")) &&
        access(std::getenv("FAULT_AFTER"), F_OK) == 0) {
        to_skip = std::stol(std::getenv("FAULT_SKIP"));
        armed = true;
    }
    return PMPI_Iallreduce(in, out, count, type, operation, comm, request);
}

int MPI_File_open(MPI_Comm comm, const char* name, int mode, MPI_Info info, MPI_File* file) {
    return PMPI_File_open(comm, fails("open") ? "/absent/file" : name, mode, info, file);
}

int MPI_File_write_at(MPI_File file, MPI_Offset offset, const void* data, int count, MPI_Datatype type,
                      MPI_Status* status) {
    return unless_it_fails("write", PMPI_File_write_at(file, offset, data, count, type, status));
}

int MPI_File_sync(MPI_File file) {
    return unless_it_fails("sync", PMPI_File_sync(file));
}

int MPI_File_close(MPI_File* file) {
    return unless_it_fails("close", PMPI_File_close(file));
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

// The library's own `delete` calls free.
void* operator new(std::size_t bytes) {
    return allocated(std::malloc(bytes));
}

void* operator new(std::size_t bytes, std::align_val_t alignment) {
    return allocated(std::aligned_alloc(static_cast<std::size_t>(alignment), bytes));
}
