/* NNTrainer's optimizers and schedulers, in Moonlet's terms. */
#ifndef NNTRAINER_OPTIMIZERS_H
#define NNTRAINER_OPTIMIZERS_H

#include "moonlet/optimizer.h"
#include "nntrainer/description.h"

/* Gives *optimizer the description's settings and schedule, after making it if it is NULL. The
 * caller releases it, even after a failure. */
moonlet_status nn_optimizer_prepare(const nn_description *description,
                                    moonlet_optimizer **optimizer, moonlet_error *error);
/* Zeroes its moments where they are, so that plans still hold. Takes NULL. */
moonlet_status nn_optimizer_forget(const moonlet_optimizer *optimizer, moonlet_error *error);

#endif
