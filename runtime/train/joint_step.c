/* The ranks meet three times: before the step, after the forward pass and at the end. In between,
 * one that fails still goes through the collectives, with whatever its buffers hold. */
#include "train/joint_step.h"

#include "moonlet/ranks.h"
#include "train/accord.h"
#include "train/likeness.h"
#include "train/summation.h"

#include <xxhash.h>

_Static_assert(2 * MOONLET_MAX_FIELDS <= BALLOT_NUMBERS, "each loss has a sum and a count");

span share_of_batch(int64_t samples) {
  int64_t rank = ranks_self(), each = samples / ranks_count(), more = samples % ranks_count();
  int64_t first = rank * each + min64(rank, more);
  return rank < samples ? (span){first, first + each + (rank < more)} : (span){0, 1};
}

moonlet_status pool_losses(meeting_topic topic, moonlet_status status, batch_result *result,
                           moonlet_error *error) {
  ballot own = {topic, status};
  const ballot *all;
  memcpy(own.numbers, result->sums, sizeof result->sums);
  memcpy(own.numbers + MOONLET_MAX_FIELDS, result->counts, sizeof result->counts);
  TRY(ranks_meet(&own, &all, error));
  for (int i = 0; i < result->loss_count; i++) {
    result->sums[i] = ballots_sum(all, i);
    result->counts[i] = ballots_sum(all, MOONLET_MAX_FIELDS + i);
  }
  batch_result_total(result);
  return MOONLET_OK;
}

typedef struct {
  const feed *f;
  moonlet_model *model;
  span left; /* the samples of the feed that are still to run */
  plan *plan;
  batch_result own;
} joint_step;

/* A run has compared its data already, and gives each rank only its share. */
static uint64_t digest_batch(const feed *f) {
  uint64_t digest = (uint64_t)f->whole * MAX_PLAN_FIELDS + (uint64_t)key_field_count(&f->key);
  for (int i = 0; !f->sample_ids && i < key_field_count(&f->key); i++)
    digest = XXH3_64bits_withSeed(moonlet_tensor_data(f->tensors[i]),
                                  moonlet_tensor_bytes(f->tensors[i]), digest);
  return digest;
}

static moonlet_status expect_like_batches(const feed *f, moonlet_error *error) {
  likeness l = {(uint64_t)f->whole};
  for (int i = 0; i < key_field_count(&f->key); i++)
    likeness_add(&l, i, f->tensors[i]);
  return ranks_expect_likeness(&l, MOONLET_OK, error);
}

static moonlet_status bind_piece(joint_step *s, moonlet_error *error) {
  const moonlet_model *model = s->model;
  int64_t left = s->left.end - s->left.begin;
  int64_t count = model->piece < model->share ? min64(model->piece, left) : left;
  TRY(feed_bind(s->f, s->model, s->left.begin, count, &s->plan, error));
  s->plan->program->state.stands_in = ranks_self() >= s->f->whole;
  return MOONLET_OK;
}

static moonlet_status prepare(joint_step *s, const trainer *t, moonlet_error *error) {
  moonlet_model *model = s->model;
  TRY(model_refresh(model, error));
  if (!model->plans->splits_exactly)
    TRY(model_check_splitting(model, error));
  TRY(bind_piece(s, error));
  const graph *g = model->graph;
  const parameter *unshared = s->plan->unshared_statistic;
  if (unshared)
    return fail(error, MOONLET_UNSUPPORTED,
                "'%s' is learned from whole batches, so ranks cannot share one: use one process",
                g->weights.items[pointer_map_get(&g->weight_positions, unshared)].name);
  return t->gathered == model->accumulation ? plan_expect_change(s->plan, error) : MOONLET_OK;
}

static moonlet_status open_step(joint_step *s, const trainer *t, moonlet_error *error) {
  accord reached;
  proposal own = {MEET_STEP, .data = digest_batch(s->f), .rate = t->rate};
  do {
    own.status = prepare(s, t, error);
    TRY(model_reach_accord(s->model, own, &reached, error));
  } while (reached.settled);
  TRY(own.status);
  return reached.same_data ? MOONLET_OK : expect_like_batches(s->f, error);
}

/* MPI moves data only while it is called, so `sums`, if given, is advanced between the steps. */
static moonlet_status run_steps(const joint_step *s, int begin, int end, summation *sums,
                                moonlet_error *error) {
  program *steps = s->plan->program;
  moonlet_status status = MOONLET_OK;
  for (int i = begin; i < end; i++) {
    if (status == MOONLET_OK)
      status = plan_run_steps(s->plan, s->model, i, i + 1, error);
    const op_call *call = &steps->steps[i].call;
    if (status != MOONLET_OK && call->op->flags & OP_COLLECTIVE)
      call->op->run(call, error);
    if (sums)
      summation_advance(sums);
  }
  return status;
}

static moonlet_status run_forward(joint_step *s, moonlet_error *error) {
  const program *steps = s->plan->program;
  TRY(run_steps(s, 0, steps->forward_steps, NULL, error));
  s->left.begin += steps->state.samples;
  s->own.loss_count = s->plan->loss_count;
  if (!steps->state.stands_in)
    plan_add_losses(s->plan, &s->own);
  return MOONLET_OK;
}

/* From the first piece's backward pass on. Gradients are finished only in the last piece. */
static moonlet_status run_pieces(joint_step *s, trainer *t, summation *sums, moonlet_error *error) {
  for (;;) {
    program *steps = s->plan->program;
    t->sums = s->left.begin == s->left.end ? sums : NULL;
    plan_begin_backward(s->plan, t);
    TRY(run_steps(s, steps->forward_steps, steps->step_count, t->sums, error));
    if (t->sums)
      return MOONLET_OK;
    TRY(bind_piece(s, error));
    TRY(run_forward(s, error));
  }
}

/* Every rank holds what earlier steps gathered, but it is to be counted once. */
static void leave_earlier_sums_to_rank_0(const moonlet_model *model, accumulation *a) {
  for (int group = 0; ranks_self() != 0 && group < a->group_count; group++)
    for (int i = 0; i < a->weight_count; i++)
      accumulation_at(a, group, i)->filled &= !model_trains(model, i);
}

static moonlet_status judge(const joint_step *s, moonlet_status status, batch_result *result,
                            moonlet_error *error) {
  *result = s->own;
  TRY(pool_losses(MEET_STEP, status, result, error));
  return plan_check_finite(s->plan, result, error);
}

moonlet_status gather_jointly(feed *f, moonlet_model *model, trainer *t, plan **p,
                              batch_result *result, moonlet_error *error) {
  span share = share_of_batch(f->whole);
  joint_step s = {f, model, {share.begin - f->offset, share.end - f->offset}};
  f->key.shares_batch = f->whole > 1;
  f->has_met = true;
  TRY(open_step(&s, t, error));
  moonlet_status status = run_forward(&s, error);
  TRY(judge(&s, status == MOONLET_OK ? model_heed_cancel(model, error) : status, result, error));
  summation sums = summation_open(model, t->gathered);
  leave_earlier_sums_to_rank_0(model, t->gathered);
  t->counts = result->counts;
  t->updated = true;
  status = run_pieces(&s, t, &sums, error);
  summation_finish(&sums);
  t->sums = NULL;
  *p = s.plan;
  TRY(judge(&s, status, result, error));
  TRY(moonlet_ranks_any(&sums.suspect, error));
  t->gathered->known_finite = !sums.suspect;
  return MOONLET_OK;
}
