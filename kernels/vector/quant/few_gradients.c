/* The weights keep their own integers, and their scales go into the gradient, which is rounded anew
 * for each run of columns. The unit of work is a patch: RUN rows of up to PATCH_RUNS runs. */
#include "kernels/vector/quant/few_gradients.h"

#include "kernels/gemm_parts.h"
#include "kernels/vector/quant/run_sums.h"
#include "kernels/vector/vec_bytes.h"

enum { PATCH_RUNS = QUANT_SUPERBLOCK / RUN, RUN_VECS = RUN / LANES };

/* Each run has a slot for its scale, and one PATCH_RUNS later for its `extra`. */
enum { SLOTS = 2 * PATCH_RUNS, SLOT_VECS = SLOTS / LANES };

typedef struct {
  uvec words[PATCH_RUNS][RUN_VECS][RUN_WORDS]; /* a column in each lane, four rows in a word */
  vec factors[SLOT_VECS][RUN]; /* LANES x LANES blocks: a row in each lane, then a slot in each */
  int runs;
} patch;

typedef struct {
  float dy[FEW_GRADIENT_ROWS][RUN];
  int64_t rows, stride;
} gradients;

INLINE vec *slot_of(patch *p, int slot, int group) {
  return &p->factors[slot / LANES][group * LANES + slot % LANES];
}

INLINE int slot_vecs(bool with_extras) {
  return with_extras ? SLOT_VECS : (PATCH_RUNS + LANES - 1) / LANES;
}

/* Weights with an offset are centred too, or they would magnify the gradient's rounding. */
INLINE run_form centred_form(quant_format format) {
  run_form form = form_of(format);
  form.zero = 1 << (form.bits - 1);
  return form;
}

/* Fills in one run of the rows from group * LANES. */
INLINE void place_run(quant_format format, const lane_block *b, int run, int group, int at,
                      patch *to) {
  run_form form = centred_form(format);
  weight_run w;
  unpack_run(format, b, run, unpacks_in_quads(format), &w);
  *slot_of(to, at, group) = w.scale;
  if (form.has_offset || form.has_halves)
    *slot_of(to, PATCH_RUNS + at, group) =
        form.has_offset ? vec_fma(w.scale, vec_splat((float)form.zero), w.extra) : w.extra;
  UNROLL for (int half = 0; half < 2; half++) {
    uvec *quads = w.words + 4 * half, columns[4];
    if (!unpacks_in_quads(format))
      quads_transpose(quads, quads);
    quads_interleave_bytes(quads, columns);
    UNROLL for (int i = 0; i < 4; i++) {
      int column = RUN / 2 * half + 4 * i;
      uvec *words = &to->words[at][column / LANES][group * LANES / 4];
      quads_store((uint8_t *)words + column % LANES * 4, LANES,
                  dots_weights(columns[i], form.zero));
    }
  }
}

/* The next RUN rows are fetched as one stream, at the pace of reading. */
INLINE void unpack_patch(quant_format format, const quant_matrix *w, int64_t row, int64_t column,
                         patch *to) {
  int runs = form_of(format).runs, count = runs > 1 ? 1 : to->runs;
  int64_t first = column / RUN / runs, bytes = LANES * block_bytes(format) / runs;
  const uint8_t *ahead = (const uint8_t *)w->data + (row + RUN) * quant_bytes(format, w->cols) +
                         first * RUN * block_bytes(format);
  for (int group = 0; group < RUN_VECS; group++) {
    lane_rows lanes = lane_rows_from(format, w, row + group * LANES);
    for (int index = 0; index < count; index++) {
      lane_block block;
      gather_block(format, &lanes, first + index, unpacks_in_quads(format), &block);
      UNROLL_RUNS for (int run = 0; run < runs; run++, ahead += bytes) {
        UNROLL for (int64_t byte = 0; byte < bytes; byte += CACHE_LINE) {
          __builtin_prefetch(ahead + byte, 0, 2);
        }
        place_run(format, &block, run, group, index + run, to);
      }
    }
  }
}

INLINE void transpose_factors(run_form form, patch *p) {
  for (int i = 0; i < slot_vecs(form.has_offset || form.has_halves); i++)
    for (int k = 0; k < RUN; k += LANES)
      vec_transpose(p->factors[i] + k);
}

/* Fills `to` by slot. */
INLINE void round_gradient(run_form form, const patch *p, const float *dy, input_run *to) {
  vec scaled[SLOT_VECS][RUN];
  for (int i = 0; i < slot_vecs(form.has_halves); i++)
    _Pragma("GCC unroll 8") for (int k = 0; k < RUN; k++) scaled[i][k] = p->factors[i][k] * dy[k];
  round_columns((const float *)scaled, slot_vecs(form.has_halves), form.bits == 8, to);
}

/* Fills the slots of the extras. */
INLINE void sum_offsets(const patch *p, const float *dy, float *to) {
  for (int i = PATCH_RUNS / LANES; i < SLOT_VECS; i++) {
    vec sums[4] = {0};
    UNROLL for (int k = 0; k < RUN; k++) {
      sums[k % 4] = vec_fma(p->factors[i][k], vec_splat(dy[k]), sums[k % 4]);
    }
    vec_store(to + i * LANES, (sums[0] + sums[1]) + (sums[2] + sums[3]));
  }
}

/* With halves, the later columns take the slot of `extra`, and the rows are summed in halves. */
INLINE void add_run(run_form form, const uvec words[RUN_VECS][RUN_WORDS], const input_run *x,
                    float offset, float *sums) {
  bool full = form.bits == 8;
  uvec totals[RUN_VECS] = {0};
  int second = form.has_halves ? RUN_VECS / 2 : RUN_VECS;
  UNROLL for (int half = 0; half <= form.has_halves; half++) {
    dots partial[RUN_VECS];
    int end = end_word(form, half);
    UNROLL for (int j = 0; j < RUN_VECS; j++) partial[j] =
        start_sums(form, x + j / second * PATCH_RUNS, half);
    UNROLL for (int k = half * RUN_WORDS / 2; k < end; k++) {
      UNROLL for (int j = 0; j < RUN_VECS; j++) {
        partial[j] = dots_add(partial[j], words[j][k],
                              words_splat(x[j / second * PATCH_RUNS].words[k]), full);
      }
    }
    UNROLL for (int j = 0; j < RUN_VECS; j++) totals[j] += dots_total(partial[j], full);
  }
  UNROLL for (int j = 0; j < RUN_VECS; j++) {
    vec sum = vec_load(sums + j * LANES);
    if (form.has_offset)
      sum += offset;
    vec_store(sums + j * LANES, vec_fma(words_as_integers(totals[j]),
                                        vec_splat(x[j / second * PATCH_RUNS].scale), sum));
  }
}

INLINE void add_patch(run_form form, patch *p, const gradients *g, float *sums) {
  input_run inputs[FEW_GRADIENT_ROWS][SLOTS];
  float offsets[FEW_GRADIENT_ROWS][SLOTS];
  transpose_factors(form, p);
  for (int64_t row = 0; row < g->rows; row++) {
    round_gradient(form, p, g->dy[row], inputs[row]);
    if (form.has_offset)
      sum_offsets(p, g->dy[row], offsets[row]);
  }
  for (int64_t row = 0; row < g->rows; row++, sums += g->stride)
    for (int run = 0; run < p->runs; run++)
      add_run(form, p->words[run], inputs[row] + run,
              form.has_offset ? offsets[row][PATCH_RUNS + run] : 0, sums + run * RUN);
}

#define DEFINE_BAND(NAME)                                                                          \
  static void add_band_##NAME(const quant_matrix *w, int64_t row, const gradients *g,              \
                              float *sums) {                                                       \
    for (int64_t column = 0; column < w->cols; column += PATCH_RUNS * RUN) {                       \
      patch p;                                                                                     \
      p.runs = (int)min64(PATCH_RUNS, (w->cols - column) / RUN);                                   \
      if (p.runs < PATCH_RUNS || LANES > PATCH_RUNS)                                               \
        memset(p.factors, 0, sizeof p.factors);                                                    \
      unpack_patch(QUANT_##NAME, w, row, column, &p);                                              \
      add_patch(centred_form(QUANT_##NAME), &p, g, sums + column);                                 \
    }                                                                                              \
  }
INTEGER_FORMATS(DEFINE_BAND)

#define LIST_BAND(NAME) [QUANT_##NAME] = add_band_##NAME,
static void (*const add_band[QUANT_FORMAT_COUNT])(const quant_matrix *, int64_t, const gradients *,
                                                  float *) = {INTEGER_FORMATS(LIST_BAND)};

void sum_few_gradients(const quant_matrix *w, span depths, matrix dy, int64_t rows, float *sums) {
  memset(sums, 0, (size_t)(rows * w->cols) * sizeof *sums);
  gradients g = {.rows = rows, .stride = w->cols};
  for (int64_t k = depths.begin; k < depths.end; k += RUN) {
    for (int64_t row = 0; row < rows; row++)
      UNROLL for (int i = 0; i < RUN; i += LANES) {
        int64_t left = depths.end - k - i;
        vec_store(g.dy[row] + i,
                  left > 0 ? vec_load_upto(matrix_at(dy, row, k + i).data, left) : vec_zero());
      }
    add_band[w->format](w, k, &g, sums);
  }
}
