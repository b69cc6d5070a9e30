/* NNTrainer's manual gives its header this name. */
#include "../nntrainer.h"
