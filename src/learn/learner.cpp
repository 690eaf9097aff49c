#include "learn/learner.hpp"

#include "core/backend.hpp"

namespace driftback {

Points evaluate(const Mlp& mlp, Scalar precision, const Points& inputs) {
    Points outputs(inputs.size(), mlp.widths.back());
    with_real(precision, [&]<class Real>(Real) {
        const Network<Real> network(mlp);
        for_thread_parts("network", inputs.size(), [&](int, IdRange part) {
            Pass<Real> pass;
            for_pieces(part, micro_batch, [&](IdRange piece) {
                pass.prepare(mlp.widths, static_cast<int>(piece.count), Pass<Real>::Keeps::none);
                for (int i = 0; i < piece.count; ++i)
                    std::copy_n(inputs[piece.first + i], inputs.dimension, pass.input(i));
                network.forward(pass);
                for (int i = 0; i < piece.count; ++i)
                    std::copy_n(pass.output(i), outputs.dimension, outputs[piece.first + i]);
            });
        });
    });
    return outputs;
}

}  // namespace driftback
