/* All of NNStreamer's header that NNTrainer's programs need: there are no pipelines here. */
#include "ml-api-common.h"
