/* Moonlet's C interface.
 *
 * A call that can fail returns a status and, if it is not MOONLET_OK, fills the error and leaves
 * its results NULL. Handles are counted: the caller releases each one that it is given, objects
 * keep what they are handed alive, and every `_release` accepts NULL. */
#ifndef MOONLET_H
#define MOONLET_H

#ifdef __cplusplus
extern "C" {
#endif

#include "moonlet/base.h"
#include "moonlet/checkpoint.h"
#include "moonlet/custom.h"
#include "moonlet/data.h"
#include "moonlet/files.h"
#include "moonlet/fit.h"
#include "moonlet/layer.h"
#include "moonlet/model.h"
#include "moonlet/nntrainer_files.h"
#include "moonlet/optimizer.h"
#include "moonlet/plan.h"
#include "moonlet/ranks.h"
#include "moonlet/run.h"
#include "moonlet/tensor.h"
#include "moonlet/text.h"

#ifdef __cplusplus
}
#endif

#endif
