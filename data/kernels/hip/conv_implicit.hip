// A 3 x 3 convolution as an implicit GEMM, on an NHWC image that has a border of one pixel.
// A trip takes one filter row and one slice of channels. The image row is staged once, and the three
// taps read it at three shifts. Each wave makes 16 * PIXELS pixels of 16 * FILTERS output channels.
#include "matrix.h"

constexpr int THREADS = 4 * WAVE, SPAN = 4 * 16 * PIXELS, OUTPUTS = 16 * FILTERS, TAPS = 3;

struct Stage {
  half pixels[SPAN + TAPS - 1][MMA_K + 8];
  half weights[TAPS * OUTPUTS][MMA_K + 8];
};

struct Operands {
  Fragment pixel[TAPS][PIXELS], weight[TAPS][FILTERS];

  METHOD void read(const Stage &stage) {
    UNROLL for (int tap = 0; tap < TAPS; ++tap) {
      UNROLL for (int p = 0; p < PIXELS; ++p)
        pixel[tap][p] = read_fragment(stage.pixels, 16 * (wave_id() * PIXELS + p) + tap, 0);
      UNROLL for (int f = 0; f < FILTERS; ++f)
        weight[tap][f] = read_fragment(stage.weights, tap * OUTPUTS + 16 * f, 0);
    }
  }
};

// The filter is packed as [group of OUTPUTS][row][tap][output][channel].
KERNEL(THREADS) conv_implicit(const half *__restrict image, const half *__restrict filter,
                              const float *__restrict bias, half *__restrict out, uint width, uint channels,
                              uint filters) {
  SHARED Stage stages[2];
  const uint image_row = (width + 2) * channels, filter_row = TAPS * OUTPUTS * channels;
  image += block_y() * image_row + block_x() * SPAN * channels;
  filter += block_z() * TAPS * filter_row;

  TileCopy<SPAN + TAPS - 1, MMA_K, THREADS> pixel_copy;
  TileCopy<TAPS * OUTPUTS, MMA_K, THREADS> weight_copy;
  uint row = 0, channel = 0;
  auto fetch_next = [&] {
    pixel_copy.fetch(image + row * image_row + channel, channels);
    weight_copy.fetch(filter + row * filter_row + channel, channels);
    // After the last slice this wraps round to the first, which is fetched but never used.
    row = row == TAPS - 1 ? 0 : row + 1;
    channel += row == 0 ? MMA_K : 0;
    channel = channel == channels ? 0 : channel;
  };

  Operands operands;
  fetch_next();
  pixel_copy.commit(stages[0].pixels);
  weight_copy.commit(stages[0].weights);
  Accumulator sum[PIXELS][FILTERS];
  UNROLL for (int f = 0; f < FILTERS; ++f)
    UNROLL for (int p = 0; p < PIXELS; ++p) sum[p][f] = bias[block_z() * OUTPUTS + 16 * f + result_column()];
  sync_lds();
  operands.read(stages[0]);

  uint trip = 0;
  ROLLED do {
    Stage &next = stages[++trip % 2];
    fetch_next();
    pin_schedule();
    UNROLL for (int tap = 0; tap < TAPS; ++tap)
      UNROLL for (int p = 0; p < PIXELS; ++p)
        UNROLL for (int f = 0; f < FILTERS; ++f)
          sum[p][f] = mma(operands.pixel[tap][p], operands.weight[tap][f], sum[p][f]);
    pin_schedule();
    pixel_copy.commit(next.pixels);
    weight_copy.commit(next.weights);
    sync_lds();
    operands.read(next);
    pin_schedule();
  } while (trip < TAPS * channels / MMA_K);

  out += (block_y() * width + block_x() * SPAN + wave_id() * 16 * PIXELS) * filters + block_z() * OUTPUTS;
  UNROLL for (int p = 0; p < PIXELS; ++p)
    UNROLL for (int f = 0; f < FILTERS; ++f)
      write_result(out + 16 * (p * filters + f), filters,
                   __builtin_elementwise_max(sum[p][f], Accumulator(0)));
}
