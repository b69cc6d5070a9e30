#ifndef TRAIN_REPORT_H
#define TRAIN_REPORT_H

#include "moonlet/plan.h"
#include "train/plan.h"

moonlet_status plan_describe(const moonlet_model *model, const plan *p, moonlet_plan **made,
                             moonlet_error *error);

#endif
