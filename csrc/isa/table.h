/* All kernels, compiled for the LANES and TARGET that a file in isa/ has defined. */
#include "isa/spectral_table.h"
#include "kernels/adf.h"
#include "kernels/diffusion.h"
#include "kernels/echo.h"
#include "kernels/fft.h"
#include "kernels/filter.h"
#include "kernels/residue.h"
#include "kernels/tracking.h"

const kernel_table TABLE = {
    .name = NAME,
    .lanes = LANES,
    .narrower = NARROWER,
    .fft_forward = real_forward,
    .fft_inverse = real_inverse,
    .correlate = correlate,
    .scatter = scatter,
    .window = window,
    .decibels = decibels,
    .multiply = multiply,
    .accumulate = accumulate,
    .adf_filter = adf_filter,
    .adf_adapt = adf_adapt,
    .adf_limit = adf_limit,
    .adf_uncolour = adf_uncolour,
    .echo_predict = echo_predict,
    .echo_residual = echo_residual,
    .echo_update = echo_update,
    .diffuse_hop = diffuse_hop,
    .echo_judge = echo_judge,
    .echo_sway_sums = echo_sway_sums,
    .echo_sway = echo_sway,
    .dot = dot,
    .spectral = &SPECTRAL,
};
