#include "app/arrays.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "core/interrupt.hpp"
#include "parallel/gather.hpp"

namespace driftback {

void store_whole(const Communicator& comm, State& state, const std::string& name, const Points& rows,
                 Scalar type) {
    Field field(name, type, rows.size(), rows.dimension, comm.owned(rows.size()));
    field.set_points(0, rows);
    state.insert_or_assign(name, std::move(field));
}

Points load_whole(const Communicator& comm, const State& state, const std::string& name) {
    return gather_rows(comm, state.at(name), {0, state.at(name).total()});
}

void store_rows(const Communicator& comm, State& state, const std::string& name, Scalar type, Count total,
                int width, const std::function<Points(IdRange)>& rows) {
    std::optional<Field> field;
    comm.together([&] {
        field.emplace(name, type, total, width, comm.owned(total));
        for_pieces(field->owned(), piece_rows(8 * width), [&](IdRange piece) {
            check_stop();
            field->set_points(piece.first, rows(piece));
        });
    });
    state.insert_or_assign(name, std::move(*field));
}

void keep_sample(const Communicator& comm, State& state, const std::string& name, Particles particles,
                 int samples) {
    const Field& position = *particles.position;
    const IdRange first{0, std::min<Count>(1 << 20, (1 << 23) / samples / position.width())};
    const Points all = gather_rows(comm, position, first);
    const Points exits = particles.exit_step != nullptr ? gather_rows(comm, *particles.exit_step, first)
                                                        : Points(all.size(), 1);
    Points survivors(0, position.width());
    for (Count i = 0; i < all.size(); ++i) {
        if (exits[i][0] == 0) survivors.append(all[i]);
    }
    if (survivors.size() > 0) store_whole(comm, state, name, survivors, position.type());
}

}  // namespace driftback
